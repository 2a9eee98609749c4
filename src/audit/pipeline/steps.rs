//! The same graph, one phase at a time, for a service whose phases may each run on another machine.

use std::sync::Arc;

use anyhow::{Context, Result};
use petgraph::graph::{DiGraph, NodeIndex};

use super::artifact::{Artifact, Artifacts};
use super::executor::suppliers;
use super::phase::Phase;
use super::{Audit, Request, analyzers, plan};

pub(crate) struct Steps(DiGraph<Phase, ()>);

impl Steps {
    pub(crate) fn new(request: Request) -> Self {
        let analyzers = analyzers(&request);
        Self(plan(request, analyzers))
    }

    /// A step is known by its place here.
    pub(crate) fn names(&self) -> Vec<&'static str> {
        self.0.node_weights().map(Phase::name).collect()
    }

    /// The steps of a wave need only those of earlier waves.
    pub(crate) fn waves(&self) -> Vec<Vec<usize>> {
        let (mut waves, mut depths) = (Vec::<Vec<_>>::new(), Vec::new());
        for node in self.0.node_indices() {
            let depth =
                suppliers(node, &self.0).iter().map(|it| depths[it.index()] + 1).max().unwrap_or(0);
            depths.push(depth);
            waves.resize(waves.len().max(depth + 1), Vec::new());
            waves[depth].push(node.index());
        }
        waves
    }

    /// The steps whose outputs this one takes.
    pub(crate) fn inputs(&self, step: usize) -> Vec<usize> {
        suppliers(NodeIndex::new(step), &self.0).iter().map(|node| node.index()).collect()
    }

    /// The steps whose outputs make the audit.
    pub(crate) fn results(&self) -> Vec<usize> {
        let load = self.0.node_weights().position(|phase| matches!(phase, Phase::LoadSource));
        load.into_iter().chain([self.0.node_count() - 1]).collect()
    }

    pub(crate) async fn run(&self, step: usize, stored: Vec<Vec<u8>>) -> Result<Vec<u8>> {
        let mut inputs = read(stored)?;
        for (input, from) in inputs.0.iter_mut().zip(self.inputs(step)) {
            // Where the source lies differs from one machine to the next.
            if let phase @ Phase::Intake(_) = &self.0[NodeIndex::new(from)] {
                *input = phase.run(Artifacts(Vec::new()), Arc::new(|_| {})).await?.into();
            }
        }
        let output = self.0[NodeIndex::new(step)].run(inputs, Arc::new(|_| {})).await?;
        Ok(serde_json::to_vec(&output)?)
    }

    pub(crate) fn audit(results: Vec<Vec<u8>>) -> Result<Audit> {
        read(results)?.audit()
    }
}

fn read(stored: Vec<Vec<u8>>) -> Result<Artifacts> {
    let read = |bytes: Vec<u8>| {
        serde_json::from_slice::<Arc<Artifact>>(&bytes).context("a phase's output is damaged")
    };
    Ok(Artifacts(stored.into_iter().map(read).collect::<Result<_>>()?))
}
