# SPDX-License-Identifier: MIT
# What the plots share: one labelled line of the chart for each line of $rows,
# which the jq program in `query` makes from the results in `results`.
set datafile separator tab
set table $rows separator tab
plot sprintf('< jq -r ''%s | map(tostring) | @tsv'' ''%s''', query, results) \
	using (strcol(1)):(strcol(2)):(strcol(3)):(strcol(4)):(strcol(5)) with table
unset table
fact(name) = system(sprintf('jq -r ''.facts.%s // ""'' ''%s''', name, results))

set terminal svg size 1100, 130 + 24 * |$rows| font 'sans,13' noenhanced background 'white'
set title sprintf("%s\n%s host %s", heading, fact('Host'), fact('Label'))
set logscale x
set yrange [|$rows| - 0.4:-0.6]
set ytics scale 0
set xtics nomirror
set border 1
set grid xtics linetype 1 linecolor '#dddddd'
set key at screen 0.02, screen 0.99 left top horizontal reverse Left samplen 1
set style fill solid noborder
blue = '#0072b2'
orange = '#d55e00'
