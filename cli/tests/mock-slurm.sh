#!/bin/sh
# A mock of the Slurm command that it is linked as. It records its arguments, and runs the test's answer.
echo "$*" >>"$0.calls"
# shellcheck source=/dev/null
[ ! -e "$0.answer" ] || . "$0.answer"
