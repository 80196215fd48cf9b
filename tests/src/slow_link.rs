//! A TCP proxy that adds to each round trip, as a network does.
//!
//! It has threads of its own, since Tokio's timers round up to whole milliseconds.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use crate::Port;

pub struct SlowLink {
    port: Port,
    delay_micros: Arc<AtomicU64>,
}

impl SlowLink {
    /// Adds nothing until [`Self::set_delay`].
    pub fn to(far_end: &Port) -> Self {
        let (port, far_end) = (Port::reserve(), far_end.address());
        let listener = TcpListener::bind(port.address()).expect("a reserved port");
        let delay_micros = Arc::<AtomicU64>::default();
        let delay = Arc::downgrade(&delay_micros);
        thread::spawn(move || {
            while let (Ok((near, _)), Some(delay)) = (listener.accept(), delay.upgrade()) {
                _ = join(near, far_end, delay);
            }
        });
        Self { port, delay_micros }
    }

    pub fn port(&self) -> &Port {
        &self.port
    }

    pub fn set_delay(&self, round_trip: Duration) {
        self.delay_micros.store(round_trip.as_micros() as u64, Relaxed);
    }
}

/// Holds back the answers, and passes the requests at once.
fn join(mut near: TcpStream, far_end: SocketAddr, delay: Arc<AtomicU64>) -> io::Result<()> {
    let mut far = TcpStream::connect(far_end)?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    let (mut requests, mut server) = (near.try_clone()?, far.try_clone()?);
    thread::spawn(move || {
        read_all(&mut requests, |bytes| server.write_all(bytes).is_ok());
        server.shutdown(Shutdown::Both)
    });
    let (line, answers) = mpsc::sync_channel::<(Instant, Vec<u8>)>(64);
    thread::spawn(move || {
        let due = || Instant::now() + Duration::from_micros(delay.load(Relaxed));
        read_all(&mut far, |bytes| line.send((due(), bytes.to_vec())).is_ok());
    });
    thread::spawn(move || {
        for (due, bytes) in answers {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            near.write_all(&bytes)?;
        }
        near.shutdown(Shutdown::Both)
    });
    Ok(())
}

fn read_all(stream: &mut TcpStream, mut pass: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 256 * 1024];
    while stream.read(&mut buffer).is_ok_and(|count| count > 0 && pass(&buffer[..count])) {}
}
