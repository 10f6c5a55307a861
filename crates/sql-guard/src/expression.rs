//! Writes the expressions that are allowed, and refuses every other kind.
//!
//! Operators keep their order and their parentheses, so the server's own precedence gives what the caller meant.

use sqlparser::ast::{
    BinaryOperator, CaseWhen, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, InTarget, ObjectName, UnaryOperator, Value,
};

use crate::{
    Dialect,
    refusal::{Refused, forbid, shown},
};

const AGGREGATES: [&str; 5] = ["count", "min", "max", "avg", "sum"];
/// Functions that a server calls without parentheses.
const SERVER_VALUES: [&str; 10] = [
    "user",
    "current_user",
    "session_user",
    "system_user",
    "current_role",
    "current_catalog",
    "current_schema",
    "current_path",
    "nextval",
    "currval",
];

/// The one table that a statement reads.
pub(crate) struct Scope<'a> {
    pub dialect: Dialect,
    /// The table's name, as the manifest lists it.
    pub table: &'a str,
    pub alias: Option<&'a str>,
    pub is_hidden: &'a dyn Fn(&str) -> bool,
}

impl Scope<'_> {
    pub fn quoted_table(&self) -> String {
        self.table.split('.').map(|part| self.dialect.name(part)).collect::<Vec<_>>().join(".")
    }

    pub fn write_list(&self, list: &[Expr]) -> Result<String, Refused> {
        Ok(list.iter().map(|expr| self.write(expr)).collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    pub fn write(&self, mut expr: &Expr) -> Result<String, Refused> {
        // `a OR b OR …` is as deep as it is long, so it is walked in a loop.
        let mut tails = Vec::new();
        while let Some((head, tail)) = self.split(expr)? {
            tails.push(tail);
            expr = head;
        }
        let tests_for_null = tails.last().is_some_and(|tail| ["IS NULL", "IS NOT NULL"].contains(&tail.as_str()));
        if let Some(column) = column_of(expr).filter(|column| !tests_for_null && (self.is_hidden)(&column.value)) {
            return Err(Refused::Hidden(shown(column)));
        }
        tails.push(self.operand(expr)?);
        tails.reverse();
        Ok(tails.join(" "))
    }

    /// A result with no alias. A column keeps its name there, so it may be a hidden one.
    pub fn write_result(&self, expr: &Expr) -> Result<String, Refused> {
        if column_of(expr).is_some() { self.operand(expr) } else { self.write(expr) }
    }

    /// Splits an expression that starts with another into that operand and the text after it.
    fn split<'e>(&self, expr: &'e Expr) -> Result<Option<(&'e Expr, String)>, Refused> {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        let like = |word, negated, pattern, escape: &Option<Box<Expr>>| {
            let escape = escape.as_ref().map(|escape| self.write(escape)).transpose()?;
            let escape = escape.map(|escape| format!(" ESCAPE {escape}")).unwrap_or_default();
            Ok(format!("{}{word} {}{escape}", not(negated), self.write(pattern)?))
        };
        let (head, tail) = match expr {
            Expr::BinaryOp { left, op, right } => (left, format!("{} {}", operator(op)?, self.write(right)?)),
            Expr::IsNull(head) => (head, "IS NULL".into()),
            Expr::IsNotNull(head) => (head, "IS NOT NULL".into()),
            Expr::IsTrue(head) => (head, "IS TRUE".into()),
            Expr::IsNotTrue(head) => (head, "IS NOT TRUE".into()),
            Expr::IsFalse(head) => (head, "IS FALSE".into()),
            Expr::IsNotFalse(head) => (head, "IS NOT FALSE".into()),
            Expr::IsDistinctFrom(head, other) => (head, format!("IS DISTINCT FROM {}", self.write(other)?)),
            Expr::IsNotDistinctFrom(head, other) => (head, format!("IS NOT DISTINCT FROM {}", self.write(other)?)),
            Expr::In { expr, target: InTarget::List(list), negated, global: false } => {
                (expr, format!("{}IN ({})", not(negated), self.write_list(list)?))
            }
            Expr::Between { expr, negated, low, high } => {
                (expr, format!("{}BETWEEN {} AND {}", not(negated), self.write(low)?, self.write(high)?))
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char } => {
                (expr, like("LIKE", negated, pattern, escape_char)?)
            }
            Expr::ILike { negated, any: false, expr, pattern, escape_char } if self.dialect == Dialect::Postgres => {
                (expr, like("ILIKE", negated, pattern, escape_char)?)
            }
            _ => return Ok(None),
        };
        Ok(Some((head, tail)))
    }

    fn operand(&self, expr: &Expr) -> Result<String, Refused> {
        match expr {
            Expr::Identifier(name) => self.column(name).map(|column| self.never_the_row(column)),
            Expr::CompoundIdentifier(parts) => self.qualified_column(parts),
            Expr::Value(literal) => self.literal(&literal.value),
            Expr::Nested(inner) => Ok(format!("({})", self.write(inner)?)),
            // With the space, two signs are never a comment.
            Expr::UnaryOp { op: op @ (UnaryOperator::Not | UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                Ok(format!("{op} {}", self.write(expr)?))
            }
            Expr::Function(function) => self.aggregate(function),
            Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                let mut words = vec!["CASE".to_owned()];
                words.extend(operand.as_ref().map(|operand| self.write(operand)).transpose()?);
                for CaseWhen { condition, result } in conditions {
                    words.push(format!("WHEN {} THEN {}", self.write(condition)?, self.write(result)?));
                }
                if let Some(result) = else_result {
                    words.push(format!("ELSE {}", self.write(result)?));
                }
                Ok(words.join(" ") + " END")
            }
            Expr::Subquery(_) | Expr::Exists { .. } | Expr::In { .. } => Err(Refused::Forbidden("a subquery")),
            Expr::Cast { .. } | Expr::Convert { .. } | Expr::TypedString(_) => Err(Refused::Forbidden("a cast")),
            _ => Err(Refused::Forbidden("this kind of expression")),
        }
    }

    /// A column's or a result's name, quoted.
    pub fn name(&self, name: &Ident) -> Result<String, Refused> {
        let is_bare = name.quote_style.is_none();
        forbid(is_bare && name.value.starts_with(['@', '$', ':', '#']), "a variable")?;
        let is_odd = |c: char| c.is_control() || c == '\\';
        forbid(name.value.is_empty() || name.value.contains(is_odd), "an empty name, or one with a backslash,")?;
        Ok(self.dialect.name(&self.dialect.fold(name)))
    }

    fn column(&self, name: &Ident) -> Result<String, Refused> {
        match name.quote_style.is_none() && SERVER_VALUES.contains(&name.value.to_ascii_lowercase().as_str()) {
            true => Err(Refused::ServerValue(shown(name))),
            false => self.name(name),
        }
    }

    /// To PostgreSQL a table's name alone is the whole row, as one value in which no column could be hidden.
    fn never_the_row(&self, column: String) -> String {
        let table = self.dialect.name(self.table.rsplit('.').next().unwrap_or_default());
        if self.dialect == Dialect::Postgres && column == table { format!("{table}.{column}") } else { column }
    }

    fn qualified_column(&self, parts: &[Ident]) -> Result<String, Refused> {
        let (column, qualifier) = parts.split_last().ok_or(Refused::Forbidden("an empty name"))?;
        let column = self.column(column)?;
        self.check_qualifier(&qualifier.iter().collect::<Vec<_>>())?;
        Ok(match self.dialect {
            // PostgreSQL reads `t.f` as the call `f(t)` if there is no such column. Alone, a name is never a call.
            Dialect::Postgres => self.never_the_row(column),
            Dialect::MySql | Dialect::Sqlite => format!("{}.{column}", self.quoted_table()),
        })
    }

    pub fn check_qualifier(&self, parts: &[&Ident]) -> Result<(), Refused> {
        let written = parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
        forbid(written.starts_with('@'), "a variable")?;
        let mut names = [self.alias, Some(self.table), self.table.rsplit('.').next()].into_iter().flatten();
        if names.any(|name| name.eq_ignore_ascii_case(&written)) {
            Ok(())
        } else {
            Err(Refused::OtherTable(shown(written)))
        }
    }

    fn literal(&self, value: &Value) -> Result<String, Refused> {
        match value {
            Value::Number(digits, false) if digits.parse::<f64>().is_ok() => Ok(digits.clone()),
            Value::SingleQuotedString(text) | Value::DoubleQuotedString(text) | Value::EscapedStringLiteral(text) => {
                forbid(text.contains('\0'), "a NUL character").map(|()| self.dialect.text(text))
            }
            Value::Boolean(truth) => Ok(if *truth { "TRUE" } else { "FALSE" }.into()),
            Value::Null => Ok("NULL".into()),
            Value::Placeholder(_) => Err(Refused::Forbidden("a variable")),
            _ => Err(Refused::Forbidden("this kind of literal")),
        }
    }

    fn aggregate(&self, function: &Function) -> Result<String, Refused> {
        let Function { name, uses_odbc_syntax, parameters, args, within_group, filter, null_treatment, over } =
            function;
        // A quoted or qualified name keeps its quotes or its dot here, and so is not found.
        let written = name.to_string().to_ascii_lowercase();
        let Some(name) = AGGREGATES.into_iter().find(|known| *known == written) else {
            let is_server_value = SERVER_VALUES.contains(&written.as_str()) && *args == FunctionArguments::None;
            return Err(if is_server_value { Refused::ServerValue } else { Refused::Function }(shown(written)));
        };
        forbid(over.is_some(), "a window function")?;
        let has_options = *uses_odbc_syntax || filter.is_some() || null_treatment.is_some() || !within_group.is_empty();
        forbid(has_options || *parameters != FunctionArguments::None, "an aggregate with options")?;
        let FunctionArguments::List(FunctionArgumentList { duplicate_treatment, args, clauses }) = args else {
            return Err(Refused::Forbidden("a subquery"));
        };
        forbid(!clauses.is_empty(), "an aggregate with options")?;
        let argument = match args.as_slice() {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))] => self.write(expr)?,
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if name == "count" => "*".into(),
            _ => return Err(Refused::Forbidden("an aggregate of anything but one value")),
        };
        let distinct = if *duplicate_treatment == Some(DuplicateTreatment::Distinct) { "DISTINCT " } else { "" };
        // PostgreSQL would prefer an app's own function of that name, if its types fit better.
        let schema = if self.dialect == Dialect::Postgres { "pg_catalog." } else { "" };
        Ok(format!("{schema}{name}({distinct}{argument})"))
    }
}

fn operator(operator: &BinaryOperator) -> Result<&'static str, Refused> {
    Ok(match operator {
        BinaryOperator::Plus => "+",
        BinaryOperator::Minus => "-",
        BinaryOperator::Multiply => "*",
        BinaryOperator::Divide => "/",
        BinaryOperator::Modulo => "%",
        BinaryOperator::Eq => "=",
        BinaryOperator::NotEq => "<>",
        BinaryOperator::Lt => "<",
        BinaryOperator::LtEq => "<=",
        BinaryOperator::Gt => ">",
        BinaryOperator::GtEq => ">=",
        BinaryOperator::And => "AND",
        BinaryOperator::Or => "OR",
        _ => return Err(Refused::Forbidden("an operator other than + - * / % = <> < <= > >= AND OR NOT")),
    })
}

pub(crate) fn parts_of(ObjectName(parts): &ObjectName) -> Result<Vec<&Ident>, Refused> {
    parts.iter().map(|part| part.as_ident().ok_or(Refused::Forbidden("a computed name"))).collect()
}

fn column_of(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    }
}
