//! Adds to a checked expression the calls that [charge](super::cost) for its work.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op},
};

use super::{
    compile::wrap,
    cost::{ITERATE, MEASURE, READ, REPEAT, SEARCH},
};

const COMPARISONS: [&str; 6] =
    [op::EQUALS, op::NOT_EQUALS, op::LESS, op::LESS_EQUALS, op::GREATER, op::GREATER_EQUALS];

/// Returns the number of nodes.
pub fn instrument(node: &mut IdedExpr) -> usize {
    used_for(READ, node)
}

fn used_for(charge: &str, node: &mut IdedExpr) -> usize {
    let is_charged = is_path(&node.expr);
    let nodes = below(node);
    if is_charged {
        wrap(node, charge);
    }
    nodes
}

/// A variable or a part of one, such as `args.rows[0].id`. Only the part that it ends at is read.
fn is_path(expr: &Expr) -> bool {
    match expr {
        // The library knows a macro's loop by the shape of its accumulator.
        Expr::Ident(name) => !name.starts_with('@'),
        Expr::Select(select) => !select.test,
        Expr::Call(call) => call.func_name == op::INDEX,
        _ => false,
    }
}

fn below(node: &mut IdedExpr) -> usize {
    1 + match &mut node.expr {
        Expr::Select(select) => below(&mut select.operand),
        Expr::Call(call) => {
            let nodes = operands(call);
            // These copy from a path that was not charged, or make more than they were given.
            if matches!(
                call.func_name.as_str(),
                op::OPT_SELECT | op::OPT_INDEX | "split" | "replace" | "join" | "format"
            ) {
                wrap(node, READ);
            }
            nodes
        }
        Expr::Comprehension(each) => {
            let (range, body) = (below(&mut each.iter_range), instrument(&mut each.loop_step));
            let nodes = Expr::Literal(LiteralValue::Int((body as i64).into()));
            wrap_with(&mut each.iter_range, ITERATE, IdedExpr { id: 0, expr: nodes });
            range + body
        }
        Expr::List(list) => list.elements.iter_mut().map(instrument).sum(),
        Expr::Map(map) => {
            let nodes = map.entries.iter_mut().map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(it) => instrument(&mut it.key) + instrument(&mut it.value),
                EntryExpr::StructField(field) => instrument(&mut field.value),
            });
            nodes.sum()
        }
        _ => 0,
    }
}

fn operands(call: &mut CallExpr) -> usize {
    let name = call.func_name.as_str();
    // However large the other side is, a comparison with a literal does not walk it.
    let is_cheap = COMPARISONS.contains(&name)
        && call.args.iter().any(|it| matches!(it.expr, Expr::Literal(_)));
    let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate();
    let nodes = operands.map(|(position, operand)| match (name, position) {
        (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, 0) => below(operand),
        _ if is_cheap => below(operand),
        (op::IN, 1) => used_for(SEARCH, operand),
        ("size", _) => used_for(MEASURE, operand),
        _ => instrument(operand),
    });
    let nodes = nodes.sum();

    // Their work is the product of two sizes, so it is charged before it is done.
    let repeated = match name {
        "replace" => call.args.get_mut(1),
        "join" | "indexOf" | "lastIndexOf" => call.args.first_mut(),
        _ => None,
    };
    if let (Some(argument), Some(target)) = (repeated, &call.target)
        && !matches!(argument.expr, Expr::Literal(_))
    {
        wrap_with(argument, REPEAT, IdedExpr::clone(target));
    }
    nodes
}

fn wrap_with(node: &mut IdedExpr, function: &str, second: IdedExpr) {
    wrap(node, function);
    if let Expr::Call(call) = &mut node.expr {
        call.args.push(second);
    }
}
