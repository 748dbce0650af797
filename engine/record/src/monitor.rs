//! Reading MONITOR as fast as the server writes it, so that its output buffer stays small.

use crate::Error;
use crate::connection::Endpoint;
use crate::session::Arrival;
use crate::transport::Transport;
use evictlab_workloads::resp::Reply;
use std::io::Read;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

const CHUNK: usize = 256 << 10;
/// After a small read, a pause lets lines gather: waking for each would cost more than handling it.
const GATHER: Duration = Duration::from_millis(2);

fn refusal(endpoint: &Endpoint) -> Error {
    let address = &endpoint.address;
    Error::Usage(format!(
        "{address} forbids MONITOR; allow it for this user (+monitor), or send clients through --proxy PORT"
    ))
}

/// Fails as `start` would, before any time is spent on the scan.
pub(crate) fn check_allowed(endpoint: &Endpoint) -> Result<(), Error> {
    let mut connection = endpoint.connect()?;
    match connection.call(&["MONITOR"]).map_err(|error| connection.lost(&error))? {
        Reply::Error(_) => Err(refusal(endpoint)),
        _ => Ok(()),
    }
}

/// Sends whole lines until the returned transport is closed.
pub(crate) fn start(endpoint: &Endpoint, arrivals: SyncSender<Arrival>) -> Result<Transport, Error> {
    let mut connection = endpoint.connect()?;
    let reply =
        connection.call(&["MONITOR"]).and_then(|reply| connection.input.get_ref().wait_at_most(None).map(|()| reply));
    if let Reply::Error(_) = reply.map_err(|error| connection.lost(&error))? {
        return Err(refusal(endpoint));
    }
    let transport = connection.input.get_ref().clone();
    std::thread::spawn(move || {
        let (mut buffer, mut pending) = (vec![0; CHUNK], Vec::new());
        while let Ok(count @ 1..) = connection.input.read(&mut buffer) {
            let whole = buffer[..count].iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            pending.extend_from_slice(&buffer[..whole]);
            if whole > 0 && arrivals.send(Arrival::Lines(std::mem::take(&mut pending))).is_err() {
                return;
            }
            pending.extend_from_slice(&buffer[whole..count]);
            if count < 2048 {
                std::thread::sleep(GATHER);
            }
        }
        _ = arrivals.send(Arrival::Lost(connection.address));
    });
    Ok(transport)
}
