//! A [`Failure`] crosses gRPC with its code and hint.

use std::error::Error;

use dimout_model::{Code, Failure};
use tonic::Status;

const CODES: [(Code, tonic::Code); 8] = [
    (Code::Invalid, tonic::Code::InvalidArgument),
    (Code::NotFound, tonic::Code::NotFound),
    (Code::Ambiguous, tonic::Code::OutOfRange),
    (Code::Refused, tonic::Code::FailedPrecondition),
    (Code::Unauthenticated, tonic::Code::Unauthenticated),
    (Code::Forbidden, tonic::Code::PermissionDenied),
    (Code::Unavailable, tonic::Code::Unavailable),
    (Code::Internal, tonic::Code::Internal),
];

pub fn from_failure(failure: Failure) -> Status {
    let code = CODES.iter().find(|(ours, _)| *ours == failure.code).map_or(tonic::Code::Internal, |pair| pair.1);
    Status::with_details(code, failure.message, failure.hint.unwrap_or_default().into())
}

pub fn to_failure(status: Status) -> Failure {
    let code = CODES.iter().find(|(_, theirs)| *theirs == status.code()).map_or(Code::Unavailable, |pair| pair.0);
    if status.code() == tonic::Code::Unimplemented {
        let ours = env!("CARGO_PKG_VERSION");
        return Failure::refused("the coordinator is of a release that lacks this call")
            .hint(format!("upgrade the coordinator to {ours} or later"));
    }
    let hint = Some(String::from_utf8_lossy(status.details()).into_owned()).filter(|hint| !hint.is_empty());
    Failure { code, message: status.source().map_or_else(|| status.message().to_owned(), root_cause), hint }
}

/// Transport errors say only "transport error" at the top.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
