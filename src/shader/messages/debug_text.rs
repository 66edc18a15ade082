//! Rewrites the Rust debug output in naga's messages, for the errors that have no wording of ours.

/// The text with WGSL's names for types, and without handles such as `[5]`.
pub(super) fn plain(mut text: &str) -> String {
    let mut written = String::new();
    while let Some(first) = text.chars().next() {
        let word = text.split(|symbol: char| !symbol.is_alphanumeric() && symbol != '_').next().unwrap_or_default();
        let (taken, rest) = text.split_at(word.len().max(first.len_utf8()));
        if let Some((inside, after)) = fields(rest).filter(|_| first.is_ascii_uppercase()) {
            written += &value(word, &plain(inside));
            text = after;
        } else if let Some((number, after)) =
            rest.split_once(']').filter(|(number, _)| first == '[' && number.parse::<u32>().is_ok())
        {
            // An index follows its word directly, and a handle stands alone.
            if written.ends_with(char::is_alphabetic) {
                written += &format!(" {number}");
            } else {
                written.truncate(written.trim_end().len());
            }
            text = after;
        } else {
            written += match taken {
                "Bi" => "2",
                "Tri" => "3",
                "Quad" => "4",
                "D1" => "1D",
                "D2" => "2D",
                "D3" => "3D",
                "Cube" => "cube",
                "Image" => "Texture",
                "image" => "texture",
                other => other,
            };
            text = rest;
        }
    }
    written
}

/// What is inside the brackets that the text starts with, and what follows them.
fn fields(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('(').or_else(|| text.strip_prefix(" { "))?;
    let mut depth = 1;
    let end = text.find(|symbol| {
        depth += i32::from(matches!(symbol, '(' | '{')) - i32::from(matches!(symbol, ')' | '}'));
        depth == 0
    })?;
    Some((text[..end].trim_end(), &text[end + 1..]))
}

/// A struct or a variant, whose fields are plain already.
fn value(name: &str, fields: &str) -> String {
    let field = |key: &str| {
        fields.split(", ").find_map(|field| field.strip_prefix(key)?.strip_prefix(": ")).unwrap_or_default()
    };
    let bits = field("width").parse().map_or(0, |bytes: u32| 8 * bytes);
    match (name, field("kind")) {
        ("Scalar", "Float") => format!("f{bits}"),
        ("Scalar", "Sint") => format!("i{bits}"),
        ("Scalar", "Uint") => format!("u{bits}"),
        ("Scalar", "Bool") => "bool".into(),
        ("Scalar", "AbstractInt" | "AbstractFloat") => field("kind").into(),
        ("Scalar" | "Value" | "Some", _) => fields.into(),
        ("Vector", _) => format!("vec{}<{}>", field("size"), field("scalar")),
        ("Matrix", _) => format!("mat{}x{}<{}>", field("columns"), field("rows"), field("scalar")),
        ("Atomic", _) => format!("atomic<{fields}>"),
        ("Pointer" | "ValuePointer", _) => "ptr".into(),
        ("Image", _) => "texture".into(),
        ("Capabilities" | "StorageAccess" | "TypeFlags" | "GlobalUse", _) => fields.to_lowercase().replace('_', " "),
        _ => name.to_lowercase(),
    }
}
