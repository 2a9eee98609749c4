//! Starts each phase as soon as its inputs exist.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use tokio::task::JoinSet;

use super::artifact::{Artifact, Artifacts};
use super::phase::Phase;
use super::resume::Journal;
use crate::base::status::Progress;

/// Each with its digest, if the run has a journal.
type Outputs = BTreeMap<NodeIndex, (Arc<Artifact>, String)>;

/// Returns every phase's output. The first error ends the run.
pub(super) async fn run(
    graph: &DiGraph<Phase, ()>,
    journal: Option<Arc<Journal>>,
    progress: Progress,
) -> Result<Artifacts> {
    let mut outputs = Outputs::new();
    let mut running = JoinSet::new();
    let mut candidates: Vec<_> = graph.externals(Incoming).collect();
    loop {
        for node in candidates {
            let Some((inputs, supplied)) = inputs_of(node, graph, &outputs) else { continue };
            let (phase, journal, progress) =
                (graph[node].clone(), journal.clone(), progress.clone());
            running.spawn(async move {
                let started = Instant::now();
                let output = match journal {
                    Some(journal) => journal.run(&phase, inputs, &supplied, progress).await,
                    None => phase.run(inputs, progress).await.map(|output| (output, String::new())),
                };
                tracing::debug!(phase = phase.name(), elapsed = ?started.elapsed(), "finished");
                (node, output)
            });
        }
        let Some(finished) = running.join_next().await else { break };
        let (node, output) = finished.context("ares failed; please report this")?;
        let (output, digest) = output?;
        outputs.insert(node, (Arc::new(output), digest));
        candidates = graph.neighbors_directed(node, Outgoing).collect();
    }
    Ok(Artifacts(outputs.into_values().map(|(output, _)| output).collect()))
}

/// `None` while any input is still being made.
fn inputs_of(
    node: NodeIndex,
    graph: &DiGraph<Phase, ()>,
    outputs: &Outputs,
) -> Option<(Artifacts, String)> {
    let (inputs, digests) = suppliers(node, graph)
        .iter()
        .map(|node| outputs.get(node).cloned())
        .collect::<Option<_>>()?;
    Some((Artifacts(inputs), digests))
}

pub(super) fn suppliers(node: NodeIndex, graph: &DiGraph<Phase, ()>) -> Vec<NodeIndex> {
    let mut suppliers: Vec<_> = graph.neighbors_directed(node, Incoming).collect();
    suppliers.sort();
    suppliers
}
