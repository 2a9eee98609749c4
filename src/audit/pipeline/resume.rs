//! Keeps each phase's output, and gives it back to a resumed run whose inputs are the same.

use std::sync::Arc;

use anyhow::Result;

use super::artifact::{Artifact, Artifacts};
use super::memorize;
use super::phase::Phase;
use crate::base::status::Progress;
use crate::base::text::digest;
use crate::system::checkpoint::Checkpoints;

#[derive(Debug)]
pub(crate) struct Journal {
    pub checkpoints: Arc<Checkpoints>,
    /// All that the phases depend on, but for the source.
    pub conditions: String,
}

impl Journal {
    /// `supplied` holds the digests of the inputs. Returns the output's, with it.
    pub(super) async fn run(
        &self,
        phase: &Phase,
        inputs: Artifacts,
        supplied: &str,
        progress: Progress,
    ) -> Result<(Artifact, String)> {
        let (name, stamp) = (phase.name(), digest(&format!("{}{supplied}", self.conditions)));
        match phase {
            // The source is read anew, and only its digest is kept.
            Phase::LoadSource => {
                let sources = phase.run(inputs, progress).await?;
                let found = digest(&serde_json::to_string(&sources)?);
                self.checkpoints.pin_source(&found)?;
                Ok((sources, found))
            }
            // The checkout may have moved, and decisions may have been made, since the run stopped.
            Phase::Intake(_)
            | Phase::Memorize(
                memorize::Step::Begin | memorize::Step::Recall | memorize::Step::Remember,
                _,
            ) => Ok((phase.run(inputs, progress).await?, String::new())),
            // The program may have been built since, which no input shows.
            Phase::Prove(_) => {
                let findings = phase.run(inputs, progress).await?;
                let found = digest(&serde_json::to_string(&findings)?);
                Ok((findings, found))
            }
            _ => {
                let earlier = self.checkpoints.earlier_phase::<Artifact>(name, &stamp);
                if let Some(earlier) = earlier.filter(|(output, _)| output.is_final()) {
                    tracing::debug!(phase = name, "taken from its checkpoint");
                    return Ok(earlier);
                }
                let output = phase.run(inputs, progress).await?;
                let kept = self.checkpoints.keep_phase(name, &stamp, &output);
                Ok((output, kept))
            }
        }
    }
}
