//! Who sent a request that may have come through proxies.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use hyper::header::HeaderName;
use ipnet::IpNet;

use super::request::Request;

/// Those whose `X-Forwarded-For` is believed.
#[derive(Default)]
pub(crate) struct Proxies(pub Vec<Network>);

/// One address, or a network in CIDR notation.
#[derive(Clone)]
pub(crate) struct Network(IpNet);

impl Proxies {
    /// Each proxy appends the address of its own peer. So the list is read from the end, and only
    /// up to the first address that is no trusted proxy: that sender could have made up the rest.
    pub(super) fn client(&self, request: &Request<'_>) -> IpAddr {
        let mut client = request.connection.peer;
        if self.holds(client)
            && let Some(chain) = request.list(HeaderName::from_static("x-forwarded-for"))
        {
            for earlier in chain.rsplit(',').map_while(read_address) {
                client = earlier;
                if !self.holds(client) {
                    break;
                }
            }
        }
        client.to_canonical()
    }

    fn holds(&self, address: IpAddr) -> bool {
        // An IPv4 address has an IPv6 spelling too, and a network may be written either way.
        let mapped = match address {
            IpAddr::V4(address) => address.to_ipv6_mapped().into(),
            IpAddr::V6(_) => address,
        };
        let spellings = [address.to_canonical(), mapped];
        (self.0.iter()).any(|Network(network)| spellings.iter().any(|it| network.contains(it)))
    }
}

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let network = (text.parse()).or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let hint = "write an address such as 127.0.0.1, or a network such as 10.0.0.0/8";
        network.map(Self).map_err(|_| hint)
    }
}

/// Some proxies add the port.
fn read_address(text: &str) -> Option<IpAddr> {
    let with_port = || text.trim().parse().ok().map(|it: SocketAddr| it.ip());
    text.trim().parse().ok().or_else(with_port)
}
