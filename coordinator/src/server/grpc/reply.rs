//! Conversions of runs and errors into gRPC replies, for all services.

use nqueens_proto::rpc;
use nqueens_proto::status::Run;
use serde::Serialize;
use tonic::{Response, Status};

use crate::error::Error;

pub type Reply<T> = Result<Response<T>, Status>;

pub fn run_message(run: &Run) -> Result<Option<rpc::Run>, Status> {
    Ok(Some(rpc::Run { json: json(run)? }))
}

pub fn json(value: &impl Serialize) -> Result<String, Status> {
    serde_json::to_string(value).map_err(|error| Status::internal(error.to_string()))
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => Self::invalid_argument(message),
            Error::NotFound(message) => Self::not_found(message),
            Error::Refused(message) => Self::failed_precondition(message),
            Error::Full(message) => Self::resource_exhausted(message),
            // The coordinator's own log has the details. A caller needs only to try again.
            _ => Self::unavailable(Error::Closed.to_string()),
        }
    }
}
