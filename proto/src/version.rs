//! The protocol's number, and how each end detects a mismatch.
//!
//! The number is in the package's name, and so in the path of every call. A coordinator of another
//! protocol therefore carries out no call. Raise the number whenever a message changes after a release.

use tonic::{Code, Status};

/// This program's protocol. Releases 0.1.0 and 0.2.0 have the package `nqueens.v1`.
pub const NUMBER: &str = "2";

/// The header in which a coordinator puts its protocol's number on every reply.
pub const HEADER: &str = "nqueens-protocol";

/// Whether a call with this path is from a program of another protocol.
pub fn is_foreign_call(path: &str) -> bool {
    let package = path
        .strip_prefix("/nqueens.v")
        .and_then(|rest| rest.split_once('.'));
    package.is_some_and(|(number, _)| number != NUMBER)
}

/// A coordinator's reply to a call of another protocol. Workers of every release exit on this code.
pub fn refusal() -> Status {
    Status::failed_precondition(format!(
        "the coordinator is nqueens {} with protocol {NUMBER}, and this program has another protocol: \
         upgrade the older of the two",
        env!("CARGO_PKG_VERSION")
    ))
}

/// Returns advice if a call failed because the coordinator is release 0.1.0 or 0.2.0. Those releases send no
/// protocol number, and either do not know our services or want the admin token for them.
pub fn mismatch(status: &Status) -> Option<&'static str> {
    let is_unknown = matches!(status.code(), Code::Unimplemented | Code::PermissionDenied);
    let has_number = status.metadata().contains_key(HEADER);
    let advice = "it has an older protocol than this program, or is no coordinator: upgrade it, or check the address";
    (is_unknown && !has_number).then_some(advice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rpc::worker_service_server::SERVICE_NAME;

    #[test]
    fn only_calls_of_another_nqueens_package_are_foreign() {
        assert!(!is_foreign_call(&format!("/{SERVICE_NAME}/Hello")));
        assert!(!is_foreign_call("/grpc.health.v1.Health/Check"));
        assert!(is_foreign_call("/nqueens.v1.WorkerService/Hello"));
        assert!(is_foreign_call("/nqueens.v20.WorkerService/Hello"));
    }
}
