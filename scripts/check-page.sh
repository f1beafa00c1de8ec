#!/usr/bin/env bash
# Type-checks the status page, then drives it in headless Chromium and Firefox against real runs.
# With SCREENSHOTS=DIR it saves a picture of each state there: wide and narrow, light and dark.

# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

command -v chromium >/dev/null || need_apt chromium
# Debian's Firefox is too old for Playwright. Its libraries are among Chromium's, but for these.
need_apt libasound2 libgtk-3-0 libx11-xcb1
need_conda firefox
command -v npm >/dev/null || need_apt nodejs npm
find_nqueens
[[ -z ${SCREENSHOTS:-} ]] || SCREENSHOTS=$(realpath -m "$SCREENSHOTS")
cd "$ROOT/scripts/page"

npm ls >/dev/null 2>&1 || npm install --no-package-lock --no-audit --no-fund
npx tsc --project "$ROOT/coordinator/page"
export NQUEENS SCRATCH

# The tests mostly wait for the page's next poll, so the browsers run side by side.
for browser in ${BROWSERS:-chromium firefox}; do
    BROWSER=$browser BROWSER_BIN=$(command -v "$browser") \
        start_task "the page in $browser" node --test --test-reporter=spec page.test.js
done
finish_tasks
