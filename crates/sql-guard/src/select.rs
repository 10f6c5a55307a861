//! Writes the clauses of a SELECT. No pattern here has `..`, so a field that the parser gains does not compile unseen.

use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, Ident, LimitClause, Offset, OrderBy, OrderByExpr, OrderByKind, OrderByOptions,
    OrderBySort, Query, Select, SelectFlavor, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableAlias,
    TableFactor, TableWithJoins, Value, WildcardAdditionalOptions,
};

use crate::{
    Dialect, Guard,
    expression::{Scope, parts_of},
    refusal::{Refused, forbid, shown},
    tables,
};

const OTHER_CLAUSE: &str = "a clause other than WHERE, GROUP BY, HAVING, ORDER BY, LIMIT and OFFSET";
const MAX_RESULTS: usize = 100;

pub(crate) fn write(guard: Guard<'_>, query: &Query) -> Result<String, Refused> {
    let Query { with, body, order_by, limit_clause, fetch, locks, for_clause, settings, format_clause, pipe_operators } =
        query;
    forbid(with.is_some(), "WITH")?;
    forbid(!locks.is_empty(), "a locking clause")?;
    forbid(fetch.is_some() || for_clause.is_some() || settings.is_some() || format_clause.is_some(), OTHER_CLAUSE)?;
    forbid(!pipe_operators.is_empty(), OTHER_CLAUSE)?;
    let SetExpr::Select(select) = &**body else { return Err(Refused::Forbidden("UNION, INTERSECT or EXCEPT")) };

    let (scope, mut sql) = clauses(guard, select)?;
    if let Some(OrderBy { kind, interpolate }) = order_by {
        let (OrderByKind::Expressions(keys), None) = (kind, interpolate) else {
            return Err(Refused::Forbidden(OTHER_CLAUSE));
        };
        let keys = keys.iter().map(|key| sort_key(&scope, key, &select.projection));
        sql += &format!(" ORDER BY {}", keys.collect::<Result<Vec<_>, _>>()?.join(", "));
    }
    Ok(sql + &limit(limit_clause.as_ref(), guard.row_cap)?)
}

fn clauses<'a>(guard: Guard<'a>, select: &'a Select) -> Result<(Scope<'a>, String), Refused> {
    let Select {
        select_token: _,
        optimizer_hints,
        distinct,
        select_modifiers,
        top,
        top_before_distinct: _,
        projection,
        exclude,
        into,
        from,
        lateral_views,
        prewhere,
        selection,
        connect_by,
        group_by,
        cluster_by,
        distribute_by,
        sort_by,
        having,
        named_window,
        qualify,
        window_before_qualify: _,
        value_table_mode,
        flavor,
    } = select;
    forbid(into.is_some(), "INTO")?;
    forbid(!optimizer_hints.is_empty() || select_modifiers.is_some(), "a hint or modifier")?;
    forbid(top.is_some() || exclude.is_some() || prewhere.is_some() || qualify.is_some(), OTHER_CLAUSE)?;
    forbid(!(lateral_views.is_empty() && connect_by.is_empty() && named_window.is_empty()), OTHER_CLAUSE)?;
    forbid(!(cluster_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty()), OTHER_CLAUSE)?;
    forbid(value_table_mode.is_some() || *flavor != SelectFlavor::Standard, OTHER_CLAUSE)?;
    forbid(!(1..=MAX_RESULTS).contains(&projection.len()), "a list of no columns, or of more than 100,")?;

    let scope = table(guard, from)?;
    let distinct = match distinct {
        None | Some(Distinct::All) => "",
        Some(Distinct::Distinct) => "DISTINCT ",
        Some(Distinct::On(_)) => return Err(Refused::Forbidden("DISTINCT ON")),
    };
    let results = projection.iter().map(|item| result(&scope, item)).collect::<Result<Vec<_>, _>>()?;
    let mut sql = format!("SELECT {distinct}{} FROM {}", results.join(", "), scope.quoted_table());
    if let Some(condition) = selection {
        sql += &format!(" WHERE {}", scope.write(condition)?);
    }
    match group_by {
        GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() && keys.is_empty() => {}
        GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => {
            sql += &format!(" GROUP BY {}", scope.write_list(keys)?);
        }
        GroupByExpr::Expressions(_, _) | GroupByExpr::All(_) => return Err(Refused::Forbidden(OTHER_CLAUSE)),
    }
    if let Some(condition) = having {
        sql += &format!(" HAVING {}", scope.write(condition)?);
    }
    Ok((scope, sql))
}

fn table<'a>(guard: Guard<'a>, from: &'a [TableWithJoins]) -> Result<Scope<'a>, Refused> {
    let [TableWithJoins { relation, joins }] = from else {
        return Err(Refused::Forbidden(if from.is_empty() { "a SELECT with no table" } else { "a join" }));
    };
    forbid(!joins.is_empty(), "a join")?;
    let TableFactor::Table {
        name,
        alias,
        args: None,
        with_hints,
        version,
        with_ordinality,
        partitions,
        json_path,
        sample,
        index_directives,
        inheritance,
    } = relation
    else {
        return Err(Refused::Forbidden("a subquery or function after FROM"));
    };
    forbid(!with_hints.is_empty() || !index_directives.is_empty(), "a hint or modifier")?;
    forbid(version.is_some() || json_path.is_some() || sample.is_some() || inheritance.is_some(), OTHER_CLAUSE)?;
    forbid(*with_ordinality || !partitions.is_empty(), OTHER_CLAUSE)?;
    let alias = match alias {
        None => None,
        Some(TableAlias { explicit: _, name, columns, at: None }) if columns.is_empty() => Some(name.value.as_str()),
        Some(_) => return Err(Refused::Forbidden("an alias with a list of columns")),
    };
    Ok(Scope {
        dialect: guard.dialect,
        table: tables::listed(guard, &parts_of(name)?)?,
        alias,
        is_hidden: guard.is_hidden,
    })
}

fn result(scope: &Scope<'_>, item: &SelectItem) -> Result<String, Refused> {
    match item {
        SelectItem::UnnamedExpr(expr) => scope.write_result(expr),
        SelectItem::ExprWithAlias { expr, alias } => Ok(format!("{} AS {}", scope.write(expr)?, scope.name(alias)?)),
        SelectItem::Wildcard(options) => star(options),
        SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
            scope.check_qualifier(&parts_of(table)?).and(star(options))
        }
        _ => Err(Refused::Forbidden("this kind of result")),
    }
}

fn star(options: &WildcardAdditionalOptions) -> Result<String, Refused> {
    match options {
        WildcardAdditionalOptions {
            wildcard_token: _,
            opt_ilike: None,
            opt_exclude: None,
            opt_except: None,
            opt_replace: None,
            opt_rename: None,
            opt_alias: None,
        } => Ok("*".into()),
        _ => Err(Refused::Forbidden("an option after *")),
    }
}

fn sort_key(scope: &Scope<'_>, key: &OrderByExpr, results: &[SelectItem]) -> Result<String, Refused> {
    let OrderByExpr { expr, options: OrderByOptions { sort, nulls_first }, with_fill } = key;
    forbid(with_fill.is_some(), OTHER_CLAUSE)?;
    let direction = match sort {
        None | Some(OrderBySort::Asc) => "",
        Some(OrderBySort::Desc) => " DESC",
        Some(OrderBySort::Using(_)) => return Err(Refused::Forbidden("ORDER BY with USING")),
    };
    let nulls = nulls_first.map_or("", |first| if first { " NULLS FIRST" } else { " NULLS LAST" });
    // For PostgreSQL a qualifier is dropped, and a result of the same name would then be sorted by instead.
    if let (Dialect::Postgres, Some(column)) = (scope.dialect, qualified_column(expr)) {
        let name = scope.name(column)?;
        let hides_it = |item: &SelectItem| match item {
            SelectItem::ExprWithAlias { expr, alias } => {
                scope.name(alias).as_ref() == Ok(&name) && scope.write(expr).as_ref() != Ok(&name)
            }
            SelectItem::UnnamedExpr(Expr::Function(function)) => {
                function.name.to_string().eq_ignore_ascii_case(&column.value)
            }
            _ => false,
        };
        if results.iter().any(hides_it) {
            return Err(Refused::Ambiguous(shown(column)));
        }
    }
    let is_alias = |name: &Ident| {
        results.iter().any(|item| matches!(item, SelectItem::ExprWithAlias { expr: _, alias } if scope.name(alias) == scope.name(name)))
    };
    let key = match expr {
        Expr::Identifier(name) if is_alias(name) => scope.name(name)?,
        _ => scope.write(expr)?,
    };
    Ok(format!("{key}{direction}{nulls}"))
}

fn qualified_column(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::CompoundIdentifier(parts) => parts.last(),
        Expr::Nested(inner) => qualified_column(inner),
        _ => None,
    }
}

fn limit(clause: Option<&LimitClause>, cap: u64) -> Result<String, Refused> {
    let (limit, offset) = match clause {
        None => (None, None),
        Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
        Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
            forbid(!limit_by.is_empty(), OTHER_CLAUSE)?;
            (limit.as_ref(), offset.as_ref().map(|Offset { value, rows: _ }| value))
        }
    };
    let limit = limit.map(whole_number).transpose()?.map_or(cap, |limit| limit.min(cap));
    Ok(match offset {
        None => format!(" LIMIT {limit}"),
        Some(offset) => format!(" LIMIT {limit} OFFSET {}", whole_number(offset)?),
    })
}

fn whole_number(expr: &Expr) -> Result<u64, Refused> {
    if let Expr::Value(literal) = expr
        && let Value::Number(digits, false) = &literal.value
        && let Ok(number) = digits.parse()
    {
        return Ok(number);
    }
    Err(Refused::Forbidden("a LIMIT or OFFSET that is not a whole number"))
}
