//! A link to a broker that is slow, or that lets only MQTT 3.1.1 through.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread::{sleep, spawn};
use std::time::Duration;

use super::Mosquitto;

#[derive(Clone, Copy)]
pub enum Relay {
    /// So many bytes a second from the broker.
    Slow(usize),
    /// MQTT 5 is refused with the return code of 3.1.1.
    RefusesVersion5,
    /// MQTT 5 gets no answer but a closed connection.
    HangsUpOnVersion5,
}

impl Relay {
    /// Gives the flag that names the broker through it.
    pub fn to(self, broker: &Mosquitto) -> String {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), broker.port);
        let flag = format!("--mqtt mqtt://{}", listener.local_addr().unwrap());
        spawn(move || {
            for client in listener.incoming().flatten() {
                spawn(move || self.serve(client, port));
            }
        });
        flag
    }

    fn serve(self, mut client: TcpStream, port: u16) -> io::Result<()> {
        let mut buffer = vec![0; 4096];
        let count = client.read(&mut buffer)?;
        let is_version_5 = buffer.windows(5).any(|bytes| bytes == b"MQTT\x05");
        match self {
            Self::RefusesVersion5 if is_version_5 => return client.write_all(&[0x20, 2, 0, 1]),
            Self::HangsUpOnVersion5 if is_version_5 => return Ok(()),
            _ => {}
        }
        let mut broker = TcpStream::connect(("127.0.0.1", port))?;
        broker.write_all(&buffer[..count])?;
        let (mut from, mut to) = (client.try_clone()?, broker.try_clone()?);
        spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
        while let count @ 1.. = broker.read(&mut buffer)? {
            client.write_all(&buffer[..count])?;
            if let Self::Slow(rate) = self {
                sleep(Duration::from_secs_f64(count as f64 / rate as f64));
            }
        }
        client.shutdown(Shutdown::Both)
    }
}
