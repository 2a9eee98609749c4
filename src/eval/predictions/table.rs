//! Reads and writes rows with named columns, in the format that a file's extension names.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use heck::ToSnakeCase;
use serde_json::{Map, Value};

use crate::input::workspace::read_text;
use crate::system::files;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Csv,
    Json,
    JsonLines,
}

pub(super) struct Row {
    /// Such as "row 3 of `truth.csv`". The header is not counted.
    pub place: String,
    cells: BTreeMap<String, String>,
}

type Record = Vec<(String, String)>;

impl Row {
    /// Empty if the cell is absent.
    pub(super) fn get(&self, column: &str) -> &str {
        self.cells.get(column).map_or("", |cell| cell.trim())
    }

    pub(super) fn require(&self, column: &str) -> Result<&str> {
        let cell = self.get(column);
        ensure!(
            !cell.is_empty(),
            "{} has no `{column}`; fill it in, or remove the row",
            self.place
        );
        Ok(cell)
    }
}

impl Format {
    pub(super) fn of(file: &Path) -> Result<Self> {
        match extension(file).as_str() {
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            _ => bail!("the name of `{}` must end in .csv, .json or .jsonl", file.display()),
        }
    }
}

/// `key` is a column that a CSV header must have.
pub(super) fn read(file: &Path, key: &str) -> Result<Vec<Row>> {
    let records =
        records(file, key).with_context(|| format!("cannot read `{}`", file.display()))?;
    let mut rows = Vec::new();
    for (record, number) in records.into_iter().zip(1..) {
        let place = format!("row {number} of `{}`", file.display());
        let mut cells = BTreeMap::new();
        for (column, cell) in record.into_iter().filter(|(_, cell)| !cell.trim().is_empty()) {
            let is_new = cells.insert(column.to_snake_case(), cell).is_none();
            ensure!(is_new || column.is_empty(), "{place} has two columns `{column}`; rename one");
        }
        if !cells.is_empty() {
            rows.push(Row { place, cells });
        }
    }
    Ok(rows)
}

fn records(file: &Path, key: &str) -> Result<Vec<Record>> {
    let values: Vec<Value> = if extension(file) == "parquet" {
        parquet_rows(file)?
    } else {
        let text = read_text(file)?;
        match Format::of(file)? {
            Format::Csv => return csv_records(&text, key),
            Format::Json => {
                serde_json::from_str(&text).context("it must be one list of objects")?
            }
            Format::JsonLines => {
                serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?
            }
        }
    };
    let cell = |(column, value)| match value {
        Value::Null => (column, String::new()),
        Value::String(text) => (column, text),
        other => (column, other.to_string()),
    };
    let record = |value| match value {
        Value::Object(cells) => Ok(cells.into_iter().map(cell).collect()),
        other => bail!("each row must be an object, but one is `{:.40}`", other.to_string()),
    };
    values.into_iter().map(record).collect()
}

#[cfg(feature = "parquet")]
fn parquet_rows(file: &Path) -> Result<Vec<Value>> {
    let rows = parquet::file::reader::SerializedFileReader::new(std::fs::File::open(file)?)?;
    rows.into_iter().map(|row| Ok(row?.to_json_value())).collect()
}

#[cfg(not(feature = "parquet"))]
fn parquet_rows(_: &Path) -> Result<Vec<Value>> {
    Err(crate::base::build::Feature::Parquet.absence())
}

/// Spreadsheets separate by `;` or tabs too. The separator is the one that sets `key` apart.
fn csv_records(text: &str, key: &str) -> Result<Vec<Record>> {
    for separator in *b",;\t" {
        let mut builder = csv::ReaderBuilder::new();
        let mut reader = builder.delimiter(separator).flexible(true).from_reader(text.as_bytes());
        let header = reader.headers()?.clone();
        if !header.iter().any(|column| column.to_snake_case() == key) {
            continue;
        }
        let record = |(record, number): (csv::Result<csv::StringRecord>, usize)| {
            let record = record?;
            let fits = record.iter().skip(header.len()).all(str::is_empty);
            ensure!(
                fits,
                "row {number} has more cells than the header; quote those with a separator"
            );
            Ok(header
                .iter()
                .zip(&record)
                .map(|(column, cell)| (column.into(), unescaped(cell).into()))
                .collect())
        };
        return reader.records().zip(1..).map(record).collect();
    }
    bail!("its first line must name the columns, with `{key}` among them")
}

pub(super) fn write<const N: usize>(
    file: &Path,
    columns: [&str; N],
    rows: &[[Value; N]],
) -> Result<()> {
    let object = |row: &[Value; N]| -> Map<_, _> {
        columns.map(str::to_owned).into_iter().zip(row.clone()).collect()
    };
    let objects = rows.iter().map(object).map(Value::Object);
    let bytes = match Format::of(file)? {
        Format::Json => format!("{:#}\n", objects.collect::<Value>()).into_bytes(),
        Format::JsonLines => objects.map(|row| format!("{row}\n")).collect::<String>().into_bytes(),
        Format::Csv => {
            let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(escaped)).collect();
            // A spreadsheet may split at these too, and find a formula in the second half.
            let style = match rows.iter().flatten().any(|cell| cell.contains([';', '\t'])) {
                true => csv::QuoteStyle::Always,
                false => csv::QuoteStyle::Necessary,
            };
            let mut writer = csv::WriterBuilder::new().quote_style(style).from_writer(Vec::new());
            writer.write_record(columns)?;
            rows.iter().try_for_each(|row| writer.write_record(row))?;
            writer.into_inner()?
        }
    };
    files::replace(file, &bytes).with_context(|| format!("cannot write `{}`", file.display()))
}

/// An apostrophe keeps a spreadsheet from running the text.
fn escaped(cell: &Value) -> String {
    match cell {
        Value::String(text) if is_formula(text) => format!("'{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn unescaped(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

/// Also behind apostrophes, so that text which starts with one is read back as it was.
fn is_formula(text: &str) -> bool {
    let start = text.trim_start_matches('\'');
    start.starts_with(['\t', '\r', '\n'])
        || start.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

fn extension(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
