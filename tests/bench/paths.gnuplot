# SPDX-License-Identifier: MIT
# What each hot and cold path costs.  Usage: gnuplot -c this results.json
results = ARG1
heading = 'Hot and cold paths'
query = '[.rows[] | select(.figure.median and (.group | IN("hot", "cold", "floor")))] | ' . \
	'sort_by(.figure.median)[] | [.title, .figure.median, .group, 0, 0]'
load 'plot.gnuplot'

set xlabel 'nanoseconds'
set lmargin at screen 0.4
set offsets graph 0.02, graph 0.08
of(group) = strstrt(strcol(3), group) ? column(2) : NaN
plot $rows using 2:0:(sprintf($2 < 100 ? '%.1f' : '%.0f', $2)):ytic(1) \
		with labels left offset 1, 0 notitle, \
	'' using (of('hot')):0 with points pointtype 7 linecolor rgb orange title 'hot', \
	'' using (of('cold')):0 with points pointtype 5 linecolor rgb blue title 'cold', \
	'' using (of('floor')):0 with points pointtype 9 linecolor 'gray40' title 'floor'
