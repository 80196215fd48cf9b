use loggia_database::{Database, bulk, now_ms, testing::new_database};
use tempfile::TempDir;

const FIRST: &str = "CREATE TABLE notes (seq BIGINT PRIMARY KEY, body BYTEA NOT NULL)";
const SECOND: &str = "ALTER TABLE notes ADD COLUMN title TEXT";

async fn url_in(folder: &TempDir) -> String {
    new_database(&folder.path().join("100% my data?.db")).await
}

async fn open(folder: &TempDir) -> Database {
    Database::open(&url_in(folder).await).await.unwrap()
}

async fn append(database: Database) {
    let mut transaction = database.write().await.unwrap();
    let last: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(seq), 0) FROM notes")
        .fetch_one(&mut *transaction)
        .await
        .unwrap();
    let insert = sqlx::query("INSERT INTO notes (seq, body) VALUES ($1, $2)");
    insert.bind(last + 1).bind(b"12".to_vec()).execute(&mut *transaction).await.unwrap();
    transaction.commit().await.unwrap();
}

#[tokio::test]
async fn later_migrations_keep_earlier_rows_and_an_older_release_is_refused() {
    let folder = TempDir::new().unwrap();
    let database = open(&folder).await;
    database.migrate("notes", &[FIRST]).await.unwrap();
    append(database.clone()).await;
    database.migrate("notes", &[FIRST, SECOND]).await.unwrap();

    let query = sqlx::query_as("SELECT body, title FROM notes");
    let row: (Vec<u8>, Option<String>) = query.fetch_one(database.readers()).await.unwrap();
    assert_eq!(row, (b"12".to_vec(), None));
    let error = database.migrate("notes", &[FIRST]).await.unwrap_err();
    assert!(error.to_string().starts_with("a newer release wrote this database"));
}

#[tokio::test]
async fn another_programs_database_is_refused() {
    let folder = TempDir::new().unwrap();
    let database = open(&folder).await;
    database.migrate("notes", &[FIRST]).await.unwrap();
    database.migrate("notes/kit", &[SECOND]).await.unwrap();
    let error = database.migrate("mail", &[FIRST]).await.unwrap_err();
    assert!(error.to_string().ends_with("give `mail` one of its own"));
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_on_two_handles_never_take_the_same_number() {
    let folder = TempDir::new().unwrap();
    let url = url_in(&folder).await;
    let handles = [Database::open(&url).await.unwrap(), Database::open(&url).await.unwrap()];
    handles[0].migrate("notes", &[FIRST]).await.unwrap();
    let writers = (0..20).map(|n| append(handles[n % 2].clone()));
    tokio::task::JoinSet::from_iter(writers).join_all().await;

    let query = sqlx::query_scalar::<_, i64>("SELECT MAX(seq) FROM notes");
    assert_eq!(query.fetch_one(handles[0].readers()).await.unwrap(), 20);
}

#[tokio::test]
async fn the_clock_counts_unix_milliseconds() {
    let folder = TempDir::new().unwrap();
    let database = open(&folder).await;
    database.migrate("notes", &[FIRST]).await.unwrap();
    let machine = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let before = machine();
    let now = now_ms(&mut database.read().await.unwrap()).await.unwrap();
    assert!((before - 1..=machine() + 1).contains(&now));
}

#[tokio::test]
async fn a_writer_that_gives_up_waiting_leaves_the_lock_free() {
    let folder = TempDir::new().unwrap();
    let url = url_in(&folder).await;
    let [one, other] = [Database::open(&url).await.unwrap(), Database::open(&url).await.unwrap()];
    one.migrate("notes", &[FIRST]).await.unwrap();
    let holding = one.write().await.unwrap();
    let brief = std::time::Duration::from_millis(200);
    assert!(tokio::time::timeout(brief, other.write()).await.is_err());
    drop(holding);
    append(one).await;
    append(other).await;
}

#[tokio::test]
async fn clearing_empties_the_tables_and_keeps_them() {
    let folder = TempDir::new().unwrap();
    let database = open(&folder).await;
    database.migrate("notes", &[FIRST]).await.unwrap();
    append(database.clone()).await;
    database.clear().await.unwrap();
    database.migrate("notes", &[FIRST]).await.unwrap();
    let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM notes");
    assert_eq!(count.fetch_one(database.readers()).await.unwrap(), 0);
}

#[tokio::test]
async fn a_file_that_is_no_database_is_refused_by_that_name_and_left_as_it_is() {
    let folder = TempDir::new().unwrap();
    let (path, text) = (folder.path().join("notes.db"), "not a database ".repeat(100));
    std::fs::write(&path, &text).unwrap();
    let error = Database::open(&format!("sqlite:{}", path.display())).await.unwrap_err();
    assert!(error.to_string().ends_with("file is not a database"), "{error}");
    assert_eq!(std::fs::read_to_string(path).unwrap(), text);
}

#[tokio::test]
async fn bulk_statements_keep_awkward_values_as_they_are() {
    let folder = TempDir::new().unwrap();
    let database = open(&folder).await;
    database.migrate("notes", &[FIRST, SECOND]).await.unwrap();
    let titles = [None, Some(""), Some("NULL"), Some(r#"{"a",\"}\"#), Some(" é\n'$1 {rows}")];
    let notes = (0..70).map(|n| (n - 35, vec![n as u8; n as usize], titles[n as usize % 5]));
    let notes =
        Vec::from_iter(notes.map(|(seq, body, title)| (seq, body, title.map(String::from))));
    let rows = notes.iter().map(|(seq, body, title): &(i64, Vec<u8>, _)| {
        [(*seq).into(), body[..].into(), bulk::Value::Text(title.as_deref())]
    });

    let mut transaction = database.write().await.unwrap();
    bulk::execute(&mut transaction, "INSERT INTO notes {rows}", &Vec::from_iter(rows))
        .await
        .unwrap();
    let select = "SELECT * FROM notes WHERE seq > $1 AND seq IN ({rows}) ORDER BY seq";
    let (after, keys) = ([(-35).into()], bulk::column(-35_i64..35));
    let read: Vec<(i64, Vec<u8>, Option<String>)> =
        bulk::fetch(&mut transaction, select, &after, &keys).await.unwrap();
    assert_eq!(read, notes[1..]);
}

#[tokio::test(flavor = "multi_thread")]
async fn transactions_that_share_a_lock_take_turns_whatever_order_they_name_it_in() {
    let folder = TempDir::new().unwrap();
    let url = url_in(&folder).await;
    let handles = [Database::open(&url).await.unwrap(), Database::open(&url).await.unwrap()];
    handles[0].migrate("notes", &[FIRST]).await.unwrap();
    let append = async |database: Database, locks: [&str; 2]| {
        let mut transaction = database.write_locking(&locks.map(String::from)).await.unwrap();
        let next = "INSERT INTO notes SELECT COALESCE(MAX(seq), 0) + 1, $1 FROM notes";
        sqlx::query(next).bind(vec![1_u8]).execute(&mut *transaction).await.unwrap();
        transaction.commit().await.unwrap();
    };
    let locks = [["a", "b"], ["b", "a"], ["a", "c"]];
    futures_util::future::join_all((0..60).map(|n| append(handles[n % 2].clone(), locks[n % 3])))
        .await;

    let query = sqlx::query_scalar::<_, i64>("SELECT MAX(seq) FROM notes");
    assert_eq!(query.fetch_one(handles[0].readers()).await.unwrap(), 60);
}
