//! Who sent a request that may have come through proxies.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use hyper::header::HeaderName;

use super::request::Request;

/// Those whose `X-Forwarded-For` is believed.
#[derive(Default)]
pub(crate) struct Proxies(pub Vec<Network>);

/// An address, or all that begin with the same bits. IPv4 is held as IPv6 maps it.
#[derive(Clone)]
pub(crate) struct Network {
    address: u128,
    free_bits: u32,
}

impl Proxies {
    /// Each proxy adds its own peer at the end, so all before the last stranger could be made up.
    pub(super) fn client(&self, request: &Request<'_>) -> IpAddr {
        let mut client = request.activity.peer;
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
        let differs = |it: &Network| (it.address ^ bits(address)).unbounded_shr(it.free_bits);
        self.0.iter().any(|network| differs(network) == 0)
    }
}

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (address, prefix) = text
                .split_once('/')
                .map_or((text, None), |(a, b)| (a, Some(b)));
            let address: IpAddr = address.parse().ok()?;
            let width: u32 = if address.is_ipv4() { 32 } else { 128 };
            let prefix = prefix.map_or(Some(width), |it| it.parse().ok())?;
            Some(Self {
                address: bits(address),
                free_bits: width.checked_sub(prefix)?,
            })
        };
        read().ok_or("write an address such as 127.0.0.1, or a network such as 10.0.0.0/8")
    }
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().into(),
        IpAddr::V6(address) => address.into(),
    }
}

/// Some proxies add the port.
fn read_address(text: &str) -> Option<IpAddr> {
    let with_port = || text.trim().parse().ok().map(|it: SocketAddr| it.ip());
    text.trim().parse().ok().or_else(with_port)
}
