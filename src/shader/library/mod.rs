//! Functions written in WGSL, and the copying of them into a kernel's module.
//!
//! A file holds functions, the types that they use, and constants with no declared type, which naga inlines.

mod headers;

use std::sync::OnceLock;

use foldhash::HashMap;
use naga::{Arena, Block, Expression, Function, Handle, Module, Span, Statement, Type, TypeInner, UniqueArena};

use super::rewrite::writer::Writer;
pub(crate) use headers::{header, header_names, link_headers};

/// Goes before the text of each file.
const COMMON: &str = include_str!("common.wgsl");

static FILES: [File; 4] = [
    File::new(include_str!("exponential.wgsl")),
    File::new(include_str!("parts_f32.wgsl")),
    File::new(include_str!("parts_f64.wgsl")),
    File::new(include_str!("trigonometry.wgsl")),
];

struct File {
    text: &'static str,
    /// Parsed when a kernel first needs one of its functions.
    module: OnceLock<Module>,
}

impl File {
    const fn new(text: &'static str) -> Self {
        Self { text, module: OnceLock::new() }
    }

    fn module(&self) -> &Module {
        self.module.get_or_init(|| {
            let text = format!("{COMMON}{}", self.text);
            let mut module =
                super::parse(&text).unwrap_or_else(|problem| panic!("{}", problem.render("library", &text)));
            write_bitcasts(&mut module);
            module
        })
    }
}

/// Gives a body to each function whose name starts with `bitcast_`. Only the IR can take an `f64` for two words.
fn write_bitcasts(module: &mut Module) {
    for (_, function) in module.functions.iter_mut() {
        if function.name.as_ref().is_some_and(|name| name.starts_with("bitcast_")) {
            let ty = function.result.as_ref().expect("a bitcast has a result").ty;
            let mut writer = Writer::new(&mut module.types, function);
            let expr = writer.add(Expression::FunctionArgument(0));
            let value = Some(writer.add(Expression::Bitcast { expr, ty }));
            writer.push(Statement::Return { value });
            writer.finish();
        }
    }
}

/// Builds a module's list of functions, in which a callee must come before its callers.
#[derive(Default)]
pub(super) struct Linker {
    pub functions: Arena<Function>,
    /// Names are unique across the files.
    linked: HashMap<&'static str, Handle<Function>>,
}

impl Linker {
    /// The library's function of that name. It is added, after all that it calls, unless it is there already.
    pub fn link(&mut self, types: &mut UniqueArena<Type>, name: &str) -> Handle<Function> {
        if let Some(&linked) = self.linked.get(name) {
            return linked;
        }
        let heading = format!("fn {name}(");
        let library = FILES.iter().find(|file| file.text.contains(&heading)).expect("a file has the function").module();
        let function = library.functions.fetch_if(|function| function.name.as_deref() == Some(name));
        self.copy(types, library, function.expect("the file declares the function"))
    }

    pub fn has_linked(&self) -> bool {
        !self.linked.is_empty()
    }

    fn copy(
        &mut self,
        types: &mut UniqueArena<Type>,
        library: &'static Module,
        original: Handle<Function>,
    ) -> Handle<Function> {
        let original = &library.functions[original];
        let name = original.name.as_deref().expect("a function of WGSL has a name");
        if let Some(&linked) = self.linked.get(name) {
            return linked;
        }
        let mut function = Function { name: Some(format!("emcompute_{name}")), ..original.clone() };
        let arguments = function.arguments.iter_mut().map(|argument| &mut argument.ty);
        let locals = function.local_variables.iter_mut().map(|(_, local)| &mut local.ty);
        let named = function.expressions.iter_mut().filter_map(|(_, expression)| match expression {
            Expression::ZeroValue(ty) | Expression::Compose { ty, .. } | Expression::Bitcast { ty, .. } => Some(ty),
            _ => None,
        });
        for ty in arguments.chain(locals).chain(named).chain(function.result.as_mut().map(|result| &mut result.ty)) {
            *ty = copy_type(types, library, *ty);
        }
        redirect_calls(&mut function, &mut |callee| self.copy(types, library, callee));
        let linked = self.functions.append(function, Span::UNDEFINED);
        self.linked.insert(name, linked);
        linked
    }
}

fn copy_type(types: &mut UniqueArena<Type>, library: &Module, ty: Handle<Type>) -> Handle<Type> {
    let mut ty = library.types[ty].clone();
    match &mut ty.inner {
        TypeInner::Array { base, .. } | TypeInner::Pointer { base, .. } => *base = copy_type(types, library, *base),
        TypeInner::Struct { members, .. } => {
            members.iter_mut().for_each(|member| member.ty = copy_type(types, library, member.ty));
        }
        _ => {}
    }
    types.insert(ty, Span::UNDEFINED)
}

/// Changes each callee of a function that has moved to another list.
fn redirect_calls(function: &mut Function, moved: &mut impl FnMut(Handle<Function>) -> Handle<Function>) {
    fn in_block(block: &mut Block, moved: &mut impl FnMut(Handle<Function>) -> Handle<Function>) {
        for statement in block.iter_mut() {
            match statement {
                Statement::Call { function, .. } => *function = moved(*function),
                Statement::Block(body) => in_block(body, moved),
                Statement::If { accept: first, reject: second, .. }
                | Statement::Loop { body: first, continuing: second, .. } => {
                    in_block(first, moved);
                    in_block(second, moved);
                }
                Statement::Switch { cases, .. } => cases.iter_mut().for_each(|case| in_block(&mut case.body, moved)),
                _ => {}
            }
        }
    }
    in_block(&mut function.body, moved);
    for (_, expression) in function.expressions.iter_mut() {
        if let Expression::CallResult(callee) = expression {
            *callee = moved(*callee);
        }
    }
}
