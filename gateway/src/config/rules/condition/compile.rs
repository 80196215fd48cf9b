//! Parses a condition, refuses names that mean nothing, and prepares it for evaluation.

use std::{mem, sync::Arc, thread};

use cel::{
    IdedExpr, ParseErrors,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op},
};

use super::{
    Condition,
    functions::{ENV, NARROW, WIDEN},
    matches, meter,
    variables::{NAMES, fields},
};
use crate::config::{Value, choose_from};

const MAX_BYTES: usize = 2048;
/// Evaluation recurses, and in a debug build each level takes 40 KiB of a worker's stack.
const MAX_DEPTH: u16 = 24;
const SIMPLIFY: &str = "simplify it, or split the rule in two";
const EXAMPLE: &str = r#"write a CEL test, like "args.amount > 1000 && args.currency == 'USD'""#;

impl Condition {
    pub fn read(value: &Value) -> Option<Self> {
        let text = value.text()?;
        if text.len() > MAX_BYTES {
            return value.refuse(format!("it is over {MAX_BYTES} bytes"), SIMPLIFY);
        }
        let mut expression = match parse(&text) {
            Ok(expression) => expression,
            Err(failure) => {
                let first = &failure.errors[0];
                let cause = first.msg.split(" expecting ").next().unwrap_or_default();
                if cause.contains("Recursion limit") {
                    return too_deep(value);
                }
                let (line, column) = first.pos;
                let problem = format!("not valid CEL at its line {line}, column {column}: {cause}");
                return value.refuse(problem, EXAMPLE);
            }
        };
        if !may_be_boolean(&expression.expr) {
            return value.refuse("it is never true or false", EXAMPLE);
        }
        let mut compiler = Compiler { value, locals: Vec::new(), reads: Vec::new() };
        if compiler.visit(&mut expression) > MAX_DEPTH.into() {
            return too_deep(value);
        }
        meter::instrument(&mut expression);
        Some(Self { expression: Arc::new(expression), reads: compiler.reads })
    }
}

/// The parser takes four times as much for each level, so it gets a stack of its own.
fn parse(text: &str) -> Result<IdedExpr, ParseErrors> {
    thread::scope(|scope| {
        let parse = || ENV.parser().max_recursion_depth(MAX_DEPTH).parse(text);
        let parser = thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, parse);
        parser.expect("a thread starts").join().expect("the parser returns its errors")
    })
}

fn too_deep<T>(value: &Value) -> Option<T> {
    value.refuse(format!("it nests deeper than {MAX_DEPTH} levels"), SIMPLIFY)
}

struct Compiler<'a> {
    value: &'a Value<'a>,
    /// Loop variables in scope.
    locals: Vec<String>,
    reads: Vec<&'static str>,
}

impl Compiler<'_> {
    /// Returns the depth of the compiled node.
    fn visit(&mut self, node: &mut IdedExpr) -> usize {
        let below = match &mut node.expr {
            Expr::Ident(name) => {
                self.variable(name, None);
                0
            }
            Expr::Select(select) => match &select.operand.expr {
                Expr::Ident(name) => {
                    self.variable(name, Some(&select.field));
                    0
                }
                _ => self.visit(&mut select.operand),
            },
            Expr::Call(call) if is_arithmetic(call) => {
                let below = call.args.iter_mut().map(|operand| self.operand(operand)).max();
                wrap(node, NARROW);
                1 + below.unwrap_or(0)
            }
            Expr::Call(call) => {
                self.call(call);
                let below =
                    self.visit_all(call.target.as_deref_mut().into_iter().chain(&mut call.args));
                let may_be_nan = call.func_name == "double";
                if may_be_nan {
                    wrap(node, NARROW);
                }
                below + usize::from(may_be_nan)
            }
            Expr::Comprehension(each) => {
                let range = self.visit(&mut each.iter_range);
                let outer = self.locals.len();
                self.locals.extend([each.iter_var.clone(), each.accu_var.clone()]);
                let step = self.visit(&mut each.loop_step);
                self.locals.truncate(outer);
                range.max(step)
            }
            Expr::List(list) => self.visit_all(&mut list.elements),
            Expr::Map(map) => {
                self.visit_all(map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                    EntryExpr::StructField(field) => vec![&mut field.value],
                }))
            }
            Expr::Struct(message) => {
                self.refuse(format!("unknown type `{}`", message.type_name), EXAMPLE);
                0
            }
            Expr::Literal(_) | Expr::Unspecified => 0,
        };
        1 + below
    }

    fn visit_all<'n>(&mut self, nodes: impl IntoIterator<Item = &'n mut IdedExpr>) -> usize {
        nodes.into_iter().map(|node| self.visit(node)).max().unwrap_or(0)
    }

    /// Makes a side of an arithmetic operator wide. One that is arithmetic itself already was.
    fn operand(&mut self, node: &mut IdedExpr) -> usize {
        let depth = self.visit(node);
        if let Expr::Call(call) = &mut node.expr
            && call.func_name == NARROW
        {
            *node = call.args.remove(0);
            return depth - 1;
        }
        wrap(node, WIDEN);
        depth + 1
    }

    fn variable(&mut self, name: &str, field: Option<&str>) {
        if self.locals.iter().any(|local| local == name) || ENV.types().find_type(name).is_some() {
            return;
        }
        let Some(name) = NAMES.into_iter().find(|known| *known == name) else {
            let fix = choose_from(name, &NAMES);
            return self.refuse(format!("unknown variable `{name}`"), &fix);
        };
        if !self.reads.contains(&name) {
            self.reads.push(name);
        }
        match (fields(name), field) {
            (Some(fields), Some(field)) if !fields.contains(&field) => {
                self.refuse(format!("`{name}` has no `{field}`"), &choose_from(field, fields));
            }
            // `tool == 'x'` would be false for every call, and the rule would never apply.
            (Some(fields), None) => self.refuse(
                format!("`{name}` is a record"),
                &format!("name one of its fields, such as `{name}.{}`", fields[0]),
            ),
            _ => {}
        }
    }

    fn call(&mut self, call: &mut CallExpr) {
        let name = call.func_name.as_str();
        let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
        if !is_operator && ENV.function(name).is_none() {
            self.refuse(
                format!("unknown function `{name}`"),
                "use one of CEL's standard functions",
            );
        }
        if let (op::EQUALS | op::NOT_EQUALS, [left, right]) = (name, &call.args[..]) {
            self.compared(left, right);
            self.compared(right, left);
        }
        if let (op::IN, [role, list]) = (name, &call.args[..])
            && let Some(role) = literal_text(role).filter(|_| self.is_user_roles(list))
        {
            self.value.note_role(role);
        }
        if name == "matches" {
            let pattern = call.args.last().and_then(literal_text);
            if let Some(pattern) = pattern.filter(|pattern| matches::cached(pattern).is_err()) {
                self.refuse(format!("{pattern:?} is not a regular expression"), "use RE2 syntax");
            }
            call.func_name = pattern.map_or(matches::COMPUTED, |_| matches::LITERAL).into();
            call.args.splice(..0, call.target.take().map(|target| *target));
        }
    }

    fn is_user_roles(&self, node: &IdedExpr) -> bool {
        let is_user = |expr: &Expr| matches!(expr, Expr::Ident(name) if name == "user");
        matches!(&node.expr, Expr::Select(it) if it.field == "roles" && is_user(&it.operand.expr))
            && !self.locals.iter().any(|local| local == "user")
    }

    fn compared(&self, variable: &IdedExpr, other: &IdedExpr) {
        let Expr::Ident(name) = &variable.expr else { return };
        let words = match name.as_str() {
            "caller" => ["agent", "person"],
            "front_end" => ["page", "mcp"],
            _ => return,
        };
        if let Some(word) = literal_text(other).filter(|word| !words.contains(word)) {
            self.refuse(format!("`{name}` is never {word:?}"), &choose_from(word, &words));
        }
    }

    fn refuse(&self, problem: String, fix: &str) {
        self.value.refuse::<()>(problem, fix);
    }
}

/// Leaves out the additions with which a macro builds its result.
fn is_arithmetic(call: &CallExpr) -> bool {
    matches!(call.func_name.as_str(), op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE)
        && !matches!(&call.args[0].expr, Expr::Ident(name) if name.starts_with('@'))
}

fn may_be_boolean(expr: &Expr) -> bool {
    match expr {
        Expr::Literal(literal) => matches!(literal, LiteralValue::Boolean(_)),
        Expr::Call(call) => !is_arithmetic(call),
        Expr::List(_) | Expr::Map(_) => false,
        _ => true,
    }
}

fn literal_text(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

pub fn wrap(node: &mut IdedExpr, function: &str) {
    let args = vec![mem::take(node)];
    node.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args });
}
