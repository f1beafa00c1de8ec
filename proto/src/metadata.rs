//! What a call says beside its message. A new field in a message would break the programs that build one.

use std::num::ParseIntError;

use nqueens_search::Method;
use tonic::Request;
use tonic::metadata::MetadataValue;

const METHODS: &str = "nqueens-methods";
const PRIORITY_GIVEN: &str = "nqueens-priority-given";
const JOBS: &str = "nqueens-jobs";
/// What a worker counts if it does not say.
const UNANNOUNCED_METHODS: [Method; 2] = [Method::Join, Method::Dfs];

/// The request, announcing that its sender counts these methods.
pub fn announce_methods<T>(message: T, methods: &[Method]) -> Request<T> {
    let names = methods.iter().map(|method| method.name()).collect::<Vec<_>>().join(",");
    let mut request = Request::new(message);
    request.metadata_mut().insert(METHODS, names.parse().expect("the names of methods are ASCII"));
    request
}

/// The methods that a request's sender counts, of those that this program knows.
pub fn announced_methods<T>(request: &Request<T>) -> Vec<Method> {
    let Some(names) = request.metadata().get(METHODS) else { return UNANNOUNCED_METHODS.to_vec() };
    let is_named = |method: &Method| {
        names.to_str().unwrap_or_default().split(',').any(|name| name.trim() == method.name())
    };
    Method::ALL.iter().copied().filter(is_named).collect()
}

/// Says that a submission's priority was chosen, even if it is 0.
pub fn mark_priority_as_given<T>(request: &mut Request<T>) {
    request.metadata_mut().insert(PRIORITY_GIVEN, MetadataValue::from_static("true"));
}

/// Whether [`mark_priority_as_given`] has marked the request.
pub fn is_priority_given<T>(request: &Request<T>) -> bool {
    request.metadata().contains_key(PRIORITY_GIVEN)
}

/// Names the jobs that a recount is for.
pub fn name_jobs<T>(request: &mut Request<T>, jobs: &[u64]) {
    let ids = jobs.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
    request.metadata_mut().insert(JOBS, ids.parse().expect("digits are ASCII"));
}

/// The jobs that [`name_jobs`] has named, if it has.
pub fn named_jobs<T>(request: &Request<T>) -> Option<Result<Vec<u64>, ParseIntError>> {
    let ids = request.metadata().get(JOBS)?.to_str().unwrap_or_default();
    Some(ids.split(',').map(|id| id.trim().parse()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_means_join_and_dfs_and_unknown_names_mean_nothing() {
        assert_eq!(announced_methods(&announce_methods((), Method::ALL)), Method::ALL);
        let mut request = Request::new(());
        assert_eq!(announced_methods(&request), [Method::Join, Method::Dfs]);
        request.metadata_mut().insert(METHODS, "guess, dfs".parse().unwrap());
        assert_eq!(announced_methods(&request), [Method::Dfs]);
    }
}
