//! Tells systemd that the daemon is ready, how its source is, and that its worker is alive.

use std::sync::Arc;
use std::time::Duration;

use sd_notify::NotifyState;

use crate::engine::Engine;

/// Does nothing outside systemd.
fn send(state: NotifyState) {
    if let Err(cause) = sd_notify::notify(&[state]) {
        tracing::debug!("cannot notify systemd: {cause}");
    }
}

/// A missing camera does not starve the watchdog: a restart would not bring it back. A stuck worker does.
pub(super) async fn notify(engine: Arc<Engine>) {
    send(NotifyState::Ready);
    let watchdog = sd_notify::watchdog_enabled();
    let mut ticks = tokio::time::interval(
        watchdog.map_or(Duration::MAX, |limit| limit / 4).clamp(Duration::from_millis(1), Duration::from_secs(1)),
    );
    let (mut heartbeats, mut reported) = (0, None);
    loop {
        ticks.tick().await;
        if watchdog.is_some() && std::mem::replace(&mut heartbeats, engine.heartbeats()) < heartbeats {
            send(NotifyState::Watchdog);
        }
        let state = engine.watch().borrow().state.clone();
        if reported.replace(state.clone()).as_ref() != Some(&state) {
            send(NotifyState::Status(&state.reason().unwrap_or("recognising").replace('\n', " ")));
        }
    }
}

pub(super) fn stopping() {
    send(NotifyState::Stopping);
}
