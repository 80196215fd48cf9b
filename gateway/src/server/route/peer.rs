//! Whose request it is: the connection's far end, or a client that trusted proxies name.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderValue};

use crate::{base::headers::FORWARDED_FOR, config::Config};

const MAX_HOPS: usize = 16;

pub struct Peer {
    ip: IpAddr,
    /// Formatted once for all of a connection's requests.
    header: HeaderValue,
}

impl Peer {
    pub fn new(ip: IpAddr) -> Self {
        let ip = ip.to_canonical();
        Self { ip, header: ip.to_string().try_into().expect("an IP address is ASCII") }
    }

    pub fn client(&self, headers: &HeaderMap, config: &Config) -> IpAddr {
        self.hops_behind(headers, config).pop().unwrap_or(self.ip)
    }

    /// The client's address, then those of the trusted proxies between it and the gateway.
    pub fn forwarded_for(&self, headers: &HeaderMap, config: &Config) -> HeaderValue {
        let hops = self.hops_behind(headers, config);
        if hops.is_empty() {
            return self.header.clone();
        }
        let chain: Vec<_> = hops.iter().rev().chain([&self.ip]).map(IpAddr::to_string).collect();
        chain.join(", ").try_into().expect("IP addresses are ASCII")
    }

    /// Nearest first. Whatever stands before an untrusted address is that client's own claim.
    fn hops_behind(&self, headers: &HeaderMap, config: &Config) -> Vec<IpAddr> {
        let is_trusted = |ip| config.trusted_proxies.iter().any(|range| range.contains(&ip));
        let mut hops = Vec::new();
        if is_trusted(self.ip) {
            let lines = headers.get_all(FORWARDED_FOR).iter().rev();
            let claimed = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(','));
            for ip in claimed.map_while(address_in).take(MAX_HOPS) {
                hops.push(ip);
                if !is_trusted(ip) {
                    break;
                }
            }
        }
        hops
    }
}

/// Azure's Application Gateway adds the client's port, and so can AWS's load balancer.
fn address_in(hop: &str) -> Option<IpAddr> {
    let hop = hop.trim();
    let bare = hop.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(hop);
    let ip = bare.parse().or_else(|_| hop.parse().map(|it: SocketAddr| it.ip()));
    ip.ok().map(|ip: IpAddr| ip.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hop_may_have_a_port() {
        for (hop, address) in [
            (" 203.0.113.7", Some("203.0.113.7")),
            ("203.0.113.7:51234", Some("203.0.113.7")),
            ("2001:db8::7", Some("2001:db8::7")),
            ("[2001:db8::7]", Some("2001:db8::7")),
            ("[2001:db8::7]:443", Some("2001:db8::7")),
            ("::ffff:203.0.113.7", Some("203.0.113.7")),
            ("203.0.113.7:port", None),
            ("unknown", None),
        ] {
            assert_eq!(address_in(hop).map(|it| it.to_string()).as_deref(), address, "{hop}");
        }
    }
}
