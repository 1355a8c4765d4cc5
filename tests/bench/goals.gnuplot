# SPDX-License-Identifier: MIT
# Each ratio that has a goal, beside that goal.  Usage: gnuplot -c this results.json
results = ARG1
heading = 'Ratios against goals'
query = '.rows[] | .title as $work | .comparisons[] | select(.needed and .ratio) | ' . \
	'["\($work): \(.against)", .ratio, .needed, if .met then 1 else 0 end, 0]'
load 'plot.gnuplot'

set xlabel 'times better than the peer or floor'
set lmargin at screen 0.53
set offsets graph 0.05, graph 0.05
plot $rows using 3:0:($2 - $3):(0):ytic(1) with vectors nohead linecolor 'gray50' notitle, \
	'' using 3:0 with points pointtype 6 pointsize 1.2 linecolor 'black' title 'goal', \
	'' using ($4 > 0 ? $2 : NaN):0 with points pointtype 7 linecolor rgb blue title 'met', \
	'' using ($4 > 0 ? NaN : $2):0 with points pointtype 5 linecolor rgb orange title 'missed'
