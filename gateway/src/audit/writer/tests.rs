use super::*;
use crate::audit::testing::Store;

#[tokio::test]
async fn a_batch_is_chained_once_however_often_and_late_it_arrives() {
    let store = Store::new().await;
    let send = async |writer, number, is_retry| {
        let entry = Unchained { text: format!("[{writer},{number}]"), ..<_>::default() };
        let items = vec![Item::Note(entry)];
        let batch = Batch { id: BatchId { writer, number }, items, is_retry };
        batch.attempt(&store.database).await.unwrap();
    };
    send(1, 1, false).await;
    send(1, 1, true).await;
    // Its first attempt did fail.
    send(2, 1, true).await;
    send(1, 2, false).await;
    assert_eq!(store.verify(None).await, "ok from 1");
    send(1, 2, true).await;
    send(1, 1, true).await;

    assert_eq!(store.verify(None).await, "ok from 1");
    let query = sqlx::query_scalar::<_, String>("SELECT entry FROM audit ORDER BY seq");
    let written = query.fetch_all(store.database.readers()).await.unwrap();
    assert_eq!(written, ["[1,1]", "[2,1]", "[1,2]"]);
}
