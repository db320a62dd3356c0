//! Stops a family cleanly on Ctrl-C or a signal.

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::exit::Exit;
use crate::runtime::{Launch, Update};
use crate::types::event::Pause;
use crate::ui;

/// Drives a family until it ends or pauses. The first signal stops it cleanly, and the second ends the process.
pub async fn drive(launch: Launch, mut signals: Signals) -> Result<()> {
    let family = launch.family().clone();
    let stop = async move {
        signals.next().await;
        family.halt.interrupt(Pause::Signal);
        family.show(Update::Notice("stopping; Ctrl-C again to stop at once"));
        signals.next().await;
        ui::restore_terminal();
        ui::note(&format!("stopped; continue with `omni resume {}`", family.id.short()));
        std::process::exit(Exit::Interrupted as i32)
    };
    tokio::select! {
        driven = tokio::spawn(launch.drive()) => driven?,
        never = stop => never,
    }
}

pub struct Signals([Signal; 3]);

impl Signals {
    pub fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) {
        futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}
