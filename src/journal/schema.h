#pragma once

#include "db/database.h"
#include "journal/event.h"

namespace ecluse::journal {

bool was_ever_written(const fs::path& state_folder);
// Creates the file, or brings it to the present format.
Result<db::Database> open_database(const fs::path& state_folder);
// For a row of `SELECT * FROM events`.
Entry entry_of(db::Row row);

}  // namespace ecluse::journal
