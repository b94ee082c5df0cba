// Fills a shop's database in memory, then queries and changes it.
#include "driver.h"

#include <sqlite3.h>
#include <string.h>

static sqlite3 *database;

static int absorb_row(void *context, int count, char **values, char **names) {
  for (int column = 0; column < count; column++)
    if (values[column]) absorb(values[column], strlen(values[column]) + 1);
  return 0;
}

static void execute(const char *sql) {
  if (sqlite3_exec(database, sql, absorb_row, NULL, NULL) != SQLITE_OK) require(0, sqlite3_errmsg(database));
}

static void fill(int customers, int orders) {
  static const char *const cities[] = {"Lima", "Oslo", "Pune", "Kyoto", "Accra", "Quito", "Perth"};
  execute("BEGIN");
  for (int id = 0; id < customers; id++) {
    uint32_t bits = next_random();
    char *sql = sqlite3_mprintf("INSERT INTO customer VALUES(%d, 'name%x', %Q, json_object('level', %d))", id, bits,
                                cities[bits % 7], bits % 5);
    execute(sql);
    sqlite3_free(sql);
  }
  sqlite3_stmt *insert;
  sqlite3_prepare_v2(database, "INSERT INTO purchase VALUES(NULL, ?, ?, date('2020-01-01', ? || ' days'), ?)", -1,
                     &insert, NULL);
  for (int id = 0; id < orders; id++) {
    char note[40];
    snprintf(note, sizeof note, "item %u of batch %d", next_random() % 1000, id / 100);
    sqlite3_bind_int(insert, 1, next_random() % customers);
    sqlite3_bind_double(insert, 2, next_random() % 100000 / 100.0);
    sqlite3_bind_int(insert, 3, next_random() % 1500);
    sqlite3_bind_text(insert, 4, note, -1, SQLITE_TRANSIENT);
    require(sqlite3_step(insert) == SQLITE_DONE, "a row is inserted");
    sqlite3_reset(insert);
  }
  sqlite3_finalize(insert);
  execute("COMMIT");
}

static const char *const statements[] = {
    "CREATE INDEX by_day ON purchase(day, price); ANALYZE",
    "SELECT city, count(*), round(sum(price), 2), max(note) FROM purchase JOIN customer ON customer.id = buyer"
    " GROUP BY city ORDER BY 3 DESC",
    "SELECT count(*), avg(price) FROM purchase WHERE note LIKE '%7 of%1_' OR note GLOB '*[12]3 *'",
    "SELECT id, rank() OVER recent, sum(price) OVER recent FROM purchase WHERE id % 4 = 0"
    " WINDOW recent AS (PARTITION BY buyer % 10 ORDER BY day, id ROWS 3 PRECEDING) ORDER BY 3 DESC, 1 LIMIT 50",
    "WITH RECURSIVE walk(n, value) AS (SELECT 1, 7 UNION ALL SELECT n + 1, value * 31 % 65521 FROM walk"
    " WHERE n < 10000) SELECT sum(value), count(DISTINCT value % 999) FROM walk",
    "SELECT profile ->> 'level', json_group_array(upper(substr(name, 5, 2))) FROM customer GROUP BY 1",
    "SELECT strftime('%Y-%m', day), printf('%10.3f', total(price)) FROM purchase GROUP BY 1",
    "SELECT name FROM customer WHERE (SELECT sum(price) FROM purchase WHERE buyer = customer.id) > 5000"
    " EXCEPT SELECT name FROM customer WHERE city IN ('Oslo', 'Pune') ORDER BY 1",
    "UPDATE purchase SET price = price * 1.05, note = replace(note, 'item', 'article') WHERE buyer % 3 = 0",
    "SAVEPOINT trial; DELETE FROM purchase WHERE price < 300; SELECT count(*) FROM removed; ROLLBACK TO trial;"
    " RELEASE trial",
    "SELECT count(*), sum(length(note)) FROM purchase; PRAGMA integrity_check",
};

int main(int argc, char **argv) {
  for (int round = 0; round < workload_scale(argc, argv); round++) {
    require(sqlite3_open(":memory:", &database) == SQLITE_OK, "the database opens");
    execute("PRAGMA temp_store = MEMORY;"
            "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, city TEXT, profile TEXT);"
            "CREATE TABLE purchase(id INTEGER PRIMARY KEY, buyer INT, price REAL CHECK(price >= 0), day, note);"
            "CREATE TABLE removed(id);"
            "CREATE INDEX by_buyer ON purchase(buyer);"
            "CREATE TRIGGER audit AFTER DELETE ON purchase BEGIN INSERT INTO removed VALUES(old.id); END");
    fill(1500, 10000);
    for (size_t index = 0; index < sizeof statements / sizeof *statements; index++) execute(statements[index]);
    sqlite3_close(database);
  }
  return print_checksum();
}
