use super::*;
use crate::audit::testing::Store;

fn batch(text: &str) -> Batch {
    Batch { items: vec![Item::Note(text.into())], attempted: None }
}

async fn length(store: &Store) -> i64 {
    chain::head(&mut store.database.read().await.unwrap()).await.unwrap().seq
}

#[tokio::test]
async fn a_batch_whose_commit_only_seemed_to_fail_is_not_written_twice() {
    let (store, mut batch) = (Store::new().await, batch("{}"));
    batch.attempt(&store.database).await.unwrap();
    store.append(["[]".into()]).await;
    batch.attempt(&store.database).await.unwrap();
    assert_eq!(length(&store).await, 2);
}

#[tokio::test]
async fn a_batch_whose_number_another_writer_took_is_written_after_it() {
    let (store, mut batch) = (Store::new().await, batch("{}"));
    batch.attempt(&store.database).await.unwrap();
    store.execute("DELETE FROM audit").await;
    store.append(["[]".into()]).await;
    batch.attempt(&store.database).await.unwrap();
    assert_eq!((length(&store).await, store.verify(None).await), (2, "ok from 1".into()));
}
