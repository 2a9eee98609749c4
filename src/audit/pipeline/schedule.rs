//! Starts each phase once its inputs exist: here, in the service, or as a Temporal activity.

use std::collections::BTreeMap;

use futures::future::select_all;
use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use serde::{Deserialize, Serialize};

/// The shape of the phase graph. A phase is known by its position in it.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Schedule(DiGraph<(), ()>);

impl Schedule {
    /// Returns the new phase's position.
    pub(super) fn add(&mut self, inputs: &[usize]) -> usize {
        let phase = self.0.add_node(());
        self.0.extend_with_edges(inputs.iter().map(|input| (NodeIndex::new(*input), phase)));
        phase.index()
    }

    /// The phases whose outputs this one takes, in order.
    pub(super) fn inputs(&self, phase: usize) -> Vec<usize> {
        let inputs = self.0.neighbors_directed(NodeIndex::new(phase), Incoming);
        let mut inputs: Vec<_> = inputs.map(NodeIndex::index).collect();
        inputs.sort();
        inputs
    }

    /// Returns every phase's output. The first error ends the run.
    ///
    /// It spawns nothing and reads no clock, so Temporal can replay it.
    pub(crate) async fn run<T: Clone, E, F: Future<Output = Result<T, E>>>(
        &self,
        start: impl Fn(usize, Vec<T>) -> F,
    ) -> Result<Vec<T>, E> {
        let mut waiting: Vec<_> = (0..self.0.node_count()).collect();
        let (mut running, mut done) = (Vec::new(), BTreeMap::new());
        loop {
            waiting.retain(|&phase| {
                let inputs = self.inputs(phase).into_iter().map(|input| done.get(&input).cloned());
                let Some(inputs) = inputs.collect() else { return true };
                let output = start(phase, inputs);
                running.push(Box::pin(async move { (phase, output.await) }));
                false
            });
            if running.is_empty() {
                return Ok(done.into_values().collect());
            }
            let ((phase, output), _, others) = select_all(running).await;
            done.insert(phase, output?);
            running = others;
        }
    }
}
