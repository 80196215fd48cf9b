//! The client's address, for whichever entries its request leads to.

use std::net::IpAddr;

tokio::task_local! {
    static CLIENT: IpAddr;
}

/// Runs the handling of a request from `address`.
pub fn from_address<F: Future>(address: IpAddr, request: F) -> impl Future<Output = F::Output> {
    CLIENT.scope(address, request)
}

/// `None` in the gateway's background work, and in commands.
pub fn client_address() -> Option<IpAddr> {
    CLIENT.try_with(|address| *address).ok()
}
