//! A limit that holds for each name by itself, such as for each account.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(super) struct Gates {
    width: usize,
    in_use: Mutex<BTreeMap<String, Weak<Semaphore>>>,
}

impl Gates {
    /// So many may be through each gate at once.
    pub(super) const fn new(width: usize) -> Self {
        Self { width, in_use: Mutex::new(BTreeMap::new()) }
    }

    pub(super) async fn enter(&self, name: &str) -> OwnedSemaphorePermit {
        self.gate(name).acquire_owned().await.expect("no gate is ever closed")
    }

    pub(super) fn try_enter(&self, name: &str) -> Option<OwnedSemaphorePermit> {
        self.gate(name).try_acquire_owned().ok()
    }

    fn gate(&self, name: &str) -> Arc<Semaphore> {
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|_, gate| gate.strong_count() > 0);
        let gate = in_use
            .get(name)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| Semaphore::new(self.width).into());
        in_use.insert(name.to_owned(), Arc::downgrade(&gate));
        gate
    }
}
