#pragma once

namespace ecluse::http {

// Whether the other end of a connection on 127.0.0.1 is held by a process of this user.
// On a system that cannot tell who holds a socket, it is taken to be.
bool comes_from_own_user(int socket);

}  // namespace ecluse::http
