//! Statements that are written once, and changes that share a commit.

use futures::future::join_all;
use toolgate_store::{Database, Location, SqlError, on_every_database};

use crate::STEPS;

on_every_database!(a_change_that_fails_leaves_nothing_and_its_neighbours_whole, placeholders_may_come_in_any_order);

async fn a_change_that_fails_leaves_nothing_and_its_neighbours_whole(location: &Location) {
    let database = Database::open(location, "notes", STEPS).await.unwrap();
    let insert =
        |id, size| database.statement("INSERT INTO notes VALUES ($1, $2, $3)").with(id).with(vec![]).with(size);
    // Every third change inserts one id twice.
    let changes = (0..30_i64).map(|size| {
        let ids = [format!("a{size}"), format!("{}{size}", if size % 3 == 0 { "a" } else { "b" })];
        let [first, second] = ids.map(|id| insert(id, size));
        database.change::<_, SqlError>(|change| {
            Box::pin(async move { Ok(first.execute(change).await? + second.execute(change).await?) })
        })
    });
    let outcomes: Vec<_> = join_all(changes).await.into_iter().map(Result::ok).collect();
    assert_eq!(outcomes, [None, Some(2), Some(2)].repeat(10));

    let select = database.statement("SELECT size, COUNT(*) FROM notes GROUP BY size ORDER BY size");
    let whole: Vec<_> = (0..30).filter(|size| size % 3 != 0).map(|size| (size, 2)).collect();
    assert_eq!(database.fetch::<(i64, i64)>(select).await.unwrap(), whole);
}

async fn placeholders_may_come_in_any_order(location: &Location) {
    let database = Database::open(location, "notes", STEPS).await.unwrap();
    let insert = database.statement("INSERT INTO notes VALUES ($3, $2, $1)").with(7).with(vec![0]).with("$1?");
    assert_eq!(database.execute(insert).await.unwrap(), 1);
    let select = database.statement("SELECT id, body FROM notes WHERE size > $1 AND size").with(6).among([5, 7, 9]);
    assert_eq!(database.fetch::<(String, Vec<u8>)>(select).await.unwrap(), [("$1?".to_owned(), vec![0])]);
}
