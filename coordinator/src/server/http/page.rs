//! The page's files, which are compiled into the program as they are.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Path, content type and content.
const FILES: [(&str, &str, &str); 12] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("../../../page/index.html"),
    ),
    (
        "/page/style.css",
        "text/css; charset=utf-8",
        include_str!("../../../page/style.css"),
    ),
    (
        "/page/icon.svg",
        "image/svg+xml",
        include_str!("../../../page/icon.svg"),
    ),
    (
        "/page/commands.js",
        SCRIPT,
        include_str!("../../../page/commands.js"),
    ),
    ("/page/dom.js", SCRIPT, include_str!("../../../page/dom.js")),
    (
        "/page/facts.js",
        SCRIPT,
        include_str!("../../../page/facts.js"),
    ),
    (
        "/page/figures.js",
        SCRIPT,
        include_str!("../../../page/figures.js"),
    ),
    (
        "/page/main.js",
        SCRIPT,
        include_str!("../../../page/main.js"),
    ),
    (
        "/page/overview.js",
        SCRIPT,
        include_str!("../../../page/overview.js"),
    ),
    (
        "/page/runs.js",
        SCRIPT,
        include_str!("../../../page/runs.js"),
    ),
    (
        "/page/text.js",
        SCRIPT,
        include_str!("../../../page/text.js"),
    ),
    (
        "/page/workers.js",
        SCRIPT,
        include_str!("../../../page/workers.js"),
    ),
];

/// The content security policy. It forbids other origins, inline scripts, and strings used as markup.
const POLICY: &str = "default-src 'self'; base-uri 'none'; require-trusted-types-for 'script'";

pub(super) fn routes() -> Router {
    let mut router = Router::new();
    for (path, content_type, content) in FILES {
        let headers = [
            (CONTENT_TYPE, content_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // The next coordinator at this address may be of another version.
            (CACHE_CONTROL, "no-cache"),
        ];
        router = router.route(path, get((headers, content)));
    }
    router
}
