//! Reads the subscripts of Einstein's notation.

use super::contraction::{Label, Term, contract};
use crate::Tensor;
use crate::error::{Error, Result, error};
use crate::tensor::layout::{MAX_AXES, Tuple};

/// A letter's label is its code. The axes of an ellipsis count down from the last label, so that they line up.
const LETTERS: usize = 128;
const LABELS: usize = LETTERS + MAX_AXES;

/// The subscripts of one operand, or of the output.
struct Subscripts {
    letters: Vec<Label>,
    /// How many letters come before its ellipsis.
    ellipsis: Option<usize>,
}

impl Subscripts {
    fn read(text: &str) -> Result<Self, String> {
        let letters = text.replacen("...", "", 1);
        match letters.chars().find(|symbol| !symbol.is_ascii_alphabetic()) {
            Some(symbol) => Err(format!("`{symbol}` in `{text}` is neither a letter nor part of its one `...`")),
            None => Ok(Self { letters: letters.bytes().map(Label::from).collect(), ellipsis: text.find("...") }),
        }
    }

    /// With this many axes for the ellipsis.
    fn labels(&self, unnamed: usize) -> Vec<Label> {
        let (before, after) = self.letters.split_at(self.ellipsis.unwrap_or(0));
        before.iter().copied().chain(LABELS - unnamed..LABELS).chain(after.iter().copied()).collect()
    }
}

fn name(label: Label) -> String {
    if label < LETTERS { format!("`{}`", char::from(label as u8)) } else { "an axis of `...`".into() }
}

/// Each operand's labels, and the output's.
fn read(text: &str, ranks: &[usize]) -> Result<(Vec<Vec<Label>>, Vec<Label>), String> {
    let text = text.replace(' ', "");
    let (inputs, output) =
        text.split_once("->").map_or((text.as_str(), None), |(inputs, output)| (inputs, Some(output)));
    let count = inputs.split(',').count();
    if count != ranks.len() {
        return Err(format!("the subscripts are for {count} operands"));
    }
    let (mut operands, mut most_unnamed) = (Vec::new(), 0);
    for (text, &rank) in inputs.split(',').zip(ranks) {
        let subscripts = Subscripts::read(text)?;
        let unnamed =
            rank.checked_sub(subscripts.letters.len()).filter(|&rest| rest == 0 || subscripts.ellipsis.is_some());
        let unnamed = unnamed.ok_or_else(|| format!("`{text}` does not fit an operand of dimension {rank}"))?;
        most_unnamed = most_unnamed.max(unnamed);
        operands.push(subscripts.labels(unnamed));
    }
    let uses = |label: Label| operands.iter().flatten().filter(|&&used| used == label).count();
    let implicit =
        || Subscripts { letters: (0..LETTERS).filter(|&label| uses(label) == 1).collect(), ellipsis: Some(0) };
    let output = output.map_or_else(|| Ok(implicit()), Subscripts::read)?;
    if output.ellipsis.is_none() && most_unnamed > 0 {
        return Err("the output needs a `...` for the axes that have no letter".into());
    }
    for (at, &label) in output.letters.iter().enumerate() {
        if uses(label) == 0 {
            return Err(format!("the output has {}, which no operand has", name(label)));
        } else if output.letters[..at].contains(&label) {
            return Err(format!("the output has {} twice", name(label)));
        }
    }
    Ok((operands, output.labels(most_unnamed)))
}

impl Tensor {
    /// A sum of products in Einstein's notation, as NumPy's: `"ij,jk->ik"` is a matrix product.
    ///
    /// The operands are multiplied a pair at a time, the cheapest pair first. One operand that is
    /// not summed gives a view.
    pub fn einsum(subscripts: &str, operands: &[&Self]) -> Result<Self> {
        let refusal = |reason: String| -> Error {
            let shapes = Vec::from_iter(operands.iter().map(|operand| Tuple(operand.shape()).to_string())).join(", ");
            error!(InvalidArgument, "einsum `{subscripts}` cannot take the shapes [{shapes}]: {reason}")
        };
        let ranks = Vec::from_iter(operands.iter().map(|operand| operand.ndim()));
        let (all_labels, output) = read(subscripts, &ranks).map_err(refusal)?;
        let (mut terms, mut extents) = (Vec::new(), [1; LABELS]);
        for (&operand, mut labels) in operands.iter().zip(all_labels) {
            let mut tensor = operand.clone();
            let differ = |label, first, second| refusal(format!("{} has the sizes {first} and {second}", name(label)));
            while let Some([first, second]) = repeat(&labels) {
                let (label, shape) = (labels.remove(second), tensor.shape());
                if shape[first] != shape[second] {
                    return Err(differ(label, shape[first], shape[second]));
                }
                tensor = tensor
                    .diagonal(0, first.cast_signed(), second.cast_signed())?
                    .move_axis(-1, first.cast_signed())?;
            }
            for (&label, &extent) in labels.iter().zip(tensor.shape()).filter(|(_, extent)| **extent != 1) {
                let known = std::mem::replace(&mut extents[label], extent);
                if known != 1 && known != extent {
                    return Err(differ(label, known, extent));
                }
            }
            terms.push(Term { tensor, labels });
        }
        contract(terms, &output, &extents)
    }
}

/// The first two places of a label that comes again.
fn repeat(labels: &[Label]) -> Option<[usize; 2]> {
    (0..labels.len())
        .find_map(|second| Some([labels[..second].iter().position(|&label| label == labels[second])?, second]))
}
