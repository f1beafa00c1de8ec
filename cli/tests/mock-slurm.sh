#!/bin/sh
# Stands in for the command that it is linked as: notes its arguments, and runs the test's answer.
echo "$*" >>"$0.calls"
# shellcheck source=/dev/null
[ ! -e "$0.answer" ] || . "$0.answer"
