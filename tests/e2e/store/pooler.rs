//! PgBouncer between the gateway and PostgreSQL.

use futures_util::future::join_all;
use loggia_tests::{PgBouncer, Postgres, eventually_eq};

use super::{entries, gateway_on, pay_with_approval, tip_status};

#[tokio::test]
async fn everything_works_through_pgbouncer_by_default_and_in_transaction_mode() {
    let postgres = Postgres::start().await;
    // With so few servers, taken in turn, no two transactions of a client get the same one.
    let by_transaction = "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1";
    for (round, settings) in [(1, by_transaction), (2, "")] {
        let pooler = PgBouncer::in_front_of(&postgres, settings).await;
        let (bank, mut stack) = gateway_on(&pooler.url(), "").await;
        let people = stack.clients(["chen", "patel", "tanaka", "moreau"]).await;
        // Enough at once to fill the gateway's pools, which must not want more than the pooler has.
        let crowd = people.iter().cycle().take(60).map(async |person| {
            assert_eq!(person.get_status("/_loggia/passkeys").await, 200);
            stack.client("ruiz").await
        });
        join_all(crowd).await;
        let work = people.iter().map(async |person| {
            for amount in 1..=3 {
                assert_eq!(tip_status(person, amount).await, 200);
                pay_with_approval(person, amount).await;
            }
        });
        join_all(work).await;
        assert_eq!(bank.calls().len(), 24);

        stack.run_ok(&["sessions", "revoke", "--all"]).await;
        eventually_eq("a revoked session", 401, async || tip_status(&people[0], 1).await).await;
        let done = entries(&stack).await.into_iter().filter(|it| it["outcome"] == "done");
        assert_eq!(done.count(), 12 * round);
        let log = stack.process("gateway").log();
        assert!(!log.contains("ERROR"), "{log}");
    }
    postgres.assert_every_query_was_understood();
}
