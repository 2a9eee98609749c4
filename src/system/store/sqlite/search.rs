//! Full-text and vector search, merged as Postgres's `hybrid_search` merges them.

use anyhow::Result;
use rusqlite::{Connection, params};

use crate::system::store::search::any_of;
use crate::system::store::{Embedding, Query, by_reciprocal_rank};

/// Ranking costs time for each match, so only the rarer words choose chunks. All words rank them.
const MAX_RANKED: i64 = 8_000;

/// The chunks nearest by their signs, whose whole vectors are compared.
const MAX_COMPARED: usize = 500;

pub(super) fn hybrid(connection: &Connection, query: &Query, limit: usize) -> Result<Vec<String>> {
    let mut lists = vec![by_words(connection, query, 2 * limit)?];
    if let Some(embedding) = &query.embedding {
        lists.push(by_meaning(connection, embedding, 2 * limit)?);
    }
    let merged =
        by_reciprocal_rank(Query::DAMPING.into(), lists.into_iter().map(|list| (1.0, list)));
    Ok(merged.into_iter().take(limit).map(|(id, _)| id).collect())
}

fn by_words(connection: &Connection, query: &Query, limit: usize) -> Result<Vec<String>> {
    let words = &query.words;
    let mut count =
        connection.prepare_cached("SELECT count(*) FROM chunks_text WHERE chunks_text MATCH ?1")?;
    let mut known = Vec::new();
    for word in words {
        let chunks: i64 = count.query_row([any_of(&[word])], |row| row.get(0))?;
        known.extend((chunks > 0).then_some((chunks, word)));
    }
    known.sort();
    let (mut rare, mut reach) = (Vec::<&String>::new(), 0);
    for (chunks, word) in &known {
        reach += chunks;
        rare.extend((rare.is_empty() || reach <= MAX_RANKED).then_some(*word));
    }
    let expression = match rare.len() {
        0 => return Ok(Vec::new()),
        // Each word counts twice, so a pair weighs half of one.
        all if all == known.len() => any_of(&[&words[..], words, &query.pairs()].concat()),
        _ => format!("({}) AND ({})", any_of(&rare), any_of(words)),
    };
    let mut best = connection.prepare_cached(
        "SELECT id FROM (
            SELECT rowid AS number, bm25(chunks_text, 2, 1) AS misfit FROM chunks_text
            WHERE chunks_text MATCH ?1 ORDER BY misfit LIMIT ?2
        ) JOIN chunks USING (number) ORDER BY misfit, id",
    )?;
    let ids = best.query_map(params![expression, limit as i64], |row| row.get(0))?;
    Ok(ids.collect::<Result<_, _>>()?)
}

fn by_meaning(connection: &Connection, asked: &Embedding, limit: usize) -> Result<Vec<String>> {
    let own = signs(&asked.vector);
    let mut scan = connection
        .prepare_cached("SELECT rowid, signs FROM embeddings WHERE model = ?1 AND size = ?2")?;
    let distances = scan.query_map(params![asked.model, asked.vector.len() as i64], |row| {
        let bits = row.get_ref(1)?.as_blob()?.iter().zip(&own);
        Ok((
            bits.map(|(one, other)| (one ^ other).count_ones()).sum::<u32>(),
            row.get::<_, i64>(0)?,
        ))
    })?;
    let mut near = distances.collect::<Result<Vec<_>, _>>()?;
    if near.len() > MAX_COMPARED {
        near.select_nth_unstable(MAX_COMPARED);
        near.truncate(MAX_COMPARED);
    }
    let mut read =
        connection.prepare_cached("SELECT chunk, vector FROM embeddings WHERE rowid = ?1")?;
    let compared = near.into_iter().map(|(_, number)| {
        read.query_row([number], |row| {
            Ok((likeness(&asked.vector, row.get_ref(1)?.as_blob()?), row.get::<_, String>(0)?))
        })
    });
    let mut compared = compared.collect::<Result<Vec<_>, _>>()?;
    compared.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
    Ok(compared.into_iter().take(limit).map(|(_, chunk)| chunk).collect())
}

pub(super) fn signs(vector: &[f32]) -> Vec<u8> {
    let byte = |part: &[f32]| part.iter().fold(0, |byte, value| byte << 1 | u8::from(*value > 0.0));
    vector.chunks(8).map(byte).collect()
}

/// The cosine, but for the length of `asked`, which is the same for every chunk.
fn likeness(asked: &[f32], stored: &[u8]) -> f32 {
    let stored = stored.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
    let (product, square) =
        stored.zip(asked).fold((0.0, 0.0), |(product, square), (value, asked)| {
            (product + value * asked, square + value * value)
        });
    product / f32::sqrt(square).max(f32::MIN_POSITIVE)
}
