//! The settings that every channel has.

use std::time::Duration;

use tonic::transport::Endpoint;

/// A call that has heard nothing for this long pings the coordinator.
const PING_AFTER: Duration = Duration::from_millis(if cfg!(test) { 5 } else { 5_000 });
const PING_TIMEOUT: Duration = Duration::from_millis(if cfg!(test) { 10 } else { 10_000 });
/// Times out a call to a coordinator that answers only pings. A streamed reply need only start by then.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// The settings for a channel. Its connector picks the host and adds TLS, so the address is a placeholder.
pub(super) fn endpoint() -> Endpoint {
    Endpoint::from_static("http://coordinator")
        .http2_keep_alive_interval(PING_AFTER)
        .keep_alive_timeout(PING_TIMEOUT)
        .timeout(REPLY_TIMEOUT)
}
