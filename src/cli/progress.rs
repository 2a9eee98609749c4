//! Signs of life on stderr: a spinner on a terminal, and an occasional line in a log.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget};

use crate::audit::report::printable;
use crate::base::status::Progress;

const TERMINAL_INTERVAL: Duration = Duration::from_millis(150);
const LOG_INTERVAL: Duration = Duration::from_secs(3);

/// Shows nothing for a run shorter than one interval. Stops when dropped.
pub(super) struct Indicator {
    bar: ProgressBar,
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Indicator {
    pub(super) fn start() -> Self {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden());
        let (stop, stopped) = mpsc::channel();
        let state = bar.clone();
        let ticker = std::thread::spawn(move || {
            let is_terminal = std::io::stderr().is_terminal();
            let interval = if is_terminal { TERMINAL_INTERVAL } else { LOG_INTERVAL };
            let spinner = ProgressBar::new_spinner();
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let line = format!("[{}s] {}", state.elapsed().as_secs(), state.message());
                if is_terminal {
                    spinner.set_message(line);
                    spinner.tick();
                } else {
                    // Progress is not worth failing for.
                    let _ = writeln!(std::io::stderr(), "{line}");
                }
            }
            spinner.finish_and_clear();
        });
        Self { bar, ticker: Some((stop, ticker)) }
    }

    pub(super) fn progress(&self) -> Progress {
        let bar = self.bar.clone();
        Arc::new(move |text| bar.set_message(printable(text)))
    }
}

impl Drop for Indicator {
    fn drop(&mut self) {
        if let Some((stop, ticker)) = self.ticker.take() {
            drop(stop);
            // The spinner must be gone before the report starts.
            let _ = ticker.join();
        }
    }
}
