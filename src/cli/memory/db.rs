//! `ares db migrate`

use anyhow::Result;

use crate::audit::report::printable;
use crate::base::text::counted;
use crate::cli::Exit;
use crate::cli::output::Output;
use crate::cli::progress::Indicator;
use crate::cli::settings::Settings;
use crate::memory::Memory;
use crate::system::store::{GRAPH_VERSION, VERSION};

pub(super) async fn migrate(settings: &Settings) -> Result<Exit> {
    let say = |line: String| Output::Stdout.write(&(printable(&line) + "\n"));
    let memory = Memory::open(&settings.of_memory(false), true).await;
    let store = memory.store()?;
    store.check().await?;
    memory.add_built_in().await?;
    say(format!("{} is at format {VERSION}", store.name))?;
    memory.migrate_mirror().await?;
    if let Some(mirror) = memory.mirror()? {
        say(format!("{} is at format {GRAPH_VERSION}, and holds the graph", mirror.name()))?;
    }
    let (indicator, mut embedded) = (Indicator::start(), 0);
    memory.embed_all(&indicator.progress(), &mut embedded).await?;
    drop(indicator);
    if embedded > 0 {
        say(format!("{} embedded", counted(embedded, "chunk")))?;
    }
    Ok(Exit::Clean)
}
