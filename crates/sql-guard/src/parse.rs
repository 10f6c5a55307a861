//! From text to the tree of one query, at a bounded cost.

use sqlparser::{
    ast::Query,
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::{Token, Tokenizer},
};

use crate::{
    Dialect,
    limits::{MAX_BYTES, MAX_DEPTH, MAX_TOKENS},
    refusal::{Refused, forbid, shown},
};

pub(crate) fn query(dialect: Dialect, sql: &str) -> Result<Box<Query>, Refused> {
    if sql.len() > MAX_BYTES {
        return Err(Refused::TooLong);
    }
    forbid(sql.contains('\0'), "a NUL character")?;
    forbid(dialect == Dialect::MySql && (sql.contains("/*!") || sql.contains("/*M!")), "an executable comment")?;
    let tokens = Tokenizer::new(dialect.grammar(), sql.trim_start_matches('\u{feff}')).tokenize_with_location();
    let tokens = tokens.map_err(|error| Refused::Syntax(shown(error)))?;
    let words: Vec<_> = tokens.iter().map(|at| &at.token).filter(|t| !matches!(t, Token::Whitespace(_))).collect();
    if words.len() > MAX_TOKENS {
        return Err(Refused::TooLong);
    }
    // Checked before parsing, to keep the rest of SQL's grammar, and its cost, out of a caller's reach.
    match words.first().map(|token| keyword(token)) {
        Some(Keyword::SELECT) => {}
        Some(Keyword::WITH) => return Err(Refused::Forbidden("WITH")),
        _ => return Err(Refused::Forbidden("a statement that does not start with SELECT")),
    }

    let parser = Parser::new(dialect.grammar()).with_recursion_limit(MAX_DEPTH);
    let mut parser = parser.with_tokens_with_locations(tokens);
    let query = parser.parse_query().map_err(refusal)?;
    let ended = parser.consume_token(&Token::SemiColon);
    match parser.peek_token().token {
        Token::EOF => Ok(query),
        _ if ended => Err(Refused::Forbidden("a second statement")),
        rest => Err(Refused::Syntax(format!("it should end before {}", shown(rest)))),
    }
}

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

fn refusal(error: ParserError) -> Refused {
    match error {
        ParserError::RecursionLimitExceeded => Refused::TooDeep,
        error => Refused::Syntax(shown(error).replace("sql parser error: ", "")),
    }
}
