#pragma once

namespace ecluse::db {

// For a process that lives for milliseconds. From now on, closing a database leaves a short log
// where it is, since folding it in waits for the disk. Whoever opens the database next reads it.
void leave_short_logs();

}  // namespace ecluse::db
