//! Prints the SHA-256 of every line of a file, after checking each against the sha2 crate.
//!
//!     cargo run --release --example sha256_lines -- FILE

mod lines;

use std::error::Error;
use std::io::{BufWriter, Write};
use std::process::ExitCode;

use emcompute::job::{self, Mode, Options};

fn hash_lines() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: sha256_lines FILE")?;
    let text = std::fs::read(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    let mut job = lines::HashLines::new(&text);
    let report = job::run(&mut job, &Options { mode: Mode::PreferGpu, ..Options::default() })?;
    if job.digests != job.reference(report.span.clone()) {
        return Err("the digests differ from those of the sha2 crate".into());
    }
    let mut out = BufWriter::new(std::io::stdout().lock());
    for digest in &job.digests {
        digest.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
        writeln!(out)?;
    }
    out.flush()?;
    let on_cpu = report.batches.iter().filter(|batch| batch.device.is_none()).count();
    let (lines, batches) = (job.digests.len(), report.batches.len());
    eprintln!("{lines} lines in {batches} batches ({on_cpu} on the CPU) took {:.1?}", report.elapsed);
    Ok(())
}

fn main() -> ExitCode {
    hash_lines().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
