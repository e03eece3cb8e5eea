//! The blocking interface works on a thread that is driving the user's own tokio runtime.

use camelot_scheduler::{Nodes, Request, Transport, probe};

#[tokio::test]
async fn a_launch_reports_its_failure_without_a_panic() {
    let request = Request {
        nodes: Nodes::Count(1),
        transport: Some(Transport::Mpi),
        executable: Some("false".into()),
        ..Request::default()
    };
    let error = probe(request, None).err().expect("`false` is no node").to_string();
    assert!(error.contains("`mpirun`"), "{error}");
}
