//! Functions written in WGSL: the maths that stands for built-in functions, and the headers that kernels include.
//!
//! A file outside `emc/` holds functions, the types that they use, and constants with no declared type, which naga
//! inlines. [`Linker`] copies those functions into a kernel's module.

mod f64_calls;
pub(super) mod f64_text;
mod headers;
pub(super) mod workgroup;

use std::sync::OnceLock;

use foldhash::HashMap;
use naga::{Arena, Block, Expression, Function, Handle, Module, Scalar, Span, Statement, Type, TypeInner, UniqueArena};

use super::rewrite::writer::Writer;
pub(crate) use headers::{header, header_declaring, header_names, link_headers};

/// Starts the name of each of the library's declarations that a kernel cannot see.
const HIDDEN: &str = "emc_library_";

/// Goes before the text of each file.
const COMMON: &str = include_str!("common.wgsl");
const EXPONENTIAL: &str = include_str!("exponential.wgsl");
const EXPONENTIAL_F64: &str = include_str!("exponential_f64.wgsl");
const PARTS_F64: &str = include_str!("parts_f64.wgsl");
const TRIGONOMETRY: &str = include_str!("trigonometry.wgsl");

static FILES: [File; 6] = [
    File::new("", EXPONENTIAL),
    File::new(PARTS_F64, EXPONENTIAL_F64),
    File::new("", include_str!("parts_f32.wgsl")),
    File::new("", PARTS_F64),
    File::new("", TRIGONOMETRY),
    File::new(PARTS_F64, include_str!("trigonometry_f64.wgsl")),
];

struct File {
    /// The text of another file, whose functions it calls.
    uses: &'static str,
    text: &'static str,
    /// Parsed when a kernel first needs one of its functions.
    module: OnceLock<Module>,
}

impl File {
    const fn new(uses: &'static str, text: &'static str) -> Self {
        Self { uses, text, module: OnceLock::new() }
    }

    fn module(&self) -> &Module {
        self.module.get_or_init(|| {
            let text = format!("{COMMON}{}{}", self.uses, self.text);
            let mut module =
                super::parsing::parse(&text).unwrap_or_else(|problem| panic!("{}", problem.render("library", &text)));
            write_bitcasts(&mut module, "");
            module
        })
    }
}

/// Completes the headers' functions in a module that has just been parsed.
pub(super) fn complete_headers(module: &mut Module) {
    write_bitcasts(module, HIDDEN);
}

/// Whether the module has `f64` functions of the library, which are wrong once their arithmetic is reassociated.
pub(super) fn needs_order(module: &Module) -> bool {
    module.functions.iter().any(|(_, function)| {
        let result = function.result.as_ref().and_then(|result| module.types[result.ty].inner.scalar());
        result == Some(Scalar::F64) && function.name.as_ref().is_some_and(|name| name.starts_with(HIDDEN))
    })
}

/// Gives a body to each function whose name goes on with `bitcast_`. Only the IR can take an `f64` for two words.
fn write_bitcasts(module: &mut Module, prefix: &str) {
    for (_, function) in module.functions.iter_mut() {
        if function
            .name
            .as_ref()
            .and_then(|name| name.strip_prefix(prefix))
            .is_some_and(|name| name.starts_with("bitcast_"))
        {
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
        let mut function = Function { name: Some(format!("{HIDDEN}{name}")), ..original.clone() };
        let arguments = function.arguments.iter_mut().map(|argument| &mut argument.ty);
        let locals = function.local_variables.iter_mut().map(|(_, local)| &mut local.ty);
        let named = function.expressions.iter_mut().filter_map(|(_, expression)| match expression {
            Expression::ZeroValue(ty) | Expression::Compose { ty, .. } | Expression::Bitcast { ty, .. } => Some(ty),
            _ => None,
        });
        for ty in arguments.chain(locals).chain(named).chain(function.result.as_mut().map(|result| &mut result.ty)) {
            *ty = copy_type(types, library, *ty);
        }
        // A message would take a place in the library's text for one in the kernel's.
        for expression in function.expressions.take().into_inner() {
            function.expressions.append(expression, Span::UNDEFINED);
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
    each_block(&mut function.body, &mut |block| {
        for statement in block.iter_mut() {
            if let Statement::Call { function, .. } = statement {
                *function = moved(*function);
            }
        }
    });
    for (_, expression) in function.expressions.iter_mut() {
        if let Expression::CallResult(callee) = expression {
            *callee = moved(*callee);
        }
    }
}

/// Visits the blocks inside a block, and then the block itself.
fn each_block(block: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    for statement in block.iter_mut() {
        match statement {
            Statement::Block(body) => each_block(body, visit),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                each_block(first, visit);
                each_block(second, visit);
            }
            Statement::Switch { cases, .. } => cases.iter_mut().for_each(|case| each_block(&mut case.body, visit)),
            _ => {}
        }
    }
    visit(block);
}
