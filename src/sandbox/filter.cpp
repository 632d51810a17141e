#include "sandbox/filter.h"

#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <vector>

namespace ecluse::sandbox {
namespace {

struct Denial {
  int call;
  int error;
  std::vector<scmp_arg_cmp> conditions;
};

scmp_arg_cmp argument_has(unsigned index, scmp_datum_t mask, scmp_datum_t value) {
  return {index, SCMP_CMP_MASKED_EQ, mask, value};
}

// The kernel ignores the upper half of these arguments, so the filter must too.
scmp_arg_cmp argument_is(unsigned index, scmp_datum_t value) {
  return argument_has(index, UINT32_MAX, value);
}

Result<> deny(const std::vector<Denial>& denials) {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                 seccomp_release);
  // Older kernels would slow every filtered program down with a speculation barrier.
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  if (seccomp_arch_native() == SCMP_ARCH_X86_64) seccomp_arch_add(filter.get(), SCMP_ARCH_X86);
  if (seccomp_arch_native() == SCMP_ARCH_AARCH64) seccomp_arch_add(filter.get(), SCMP_ARCH_ARM);
  for (const auto& [call, error, conditions] : denials) {
    errno =
        -seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(static_cast<unsigned>(error)), call,
                                static_cast<unsigned>(conditions.size()), conditions.data());
    if (errno != 0) return fail_errno("build", "the system call filter");
  }
  errno = -seccomp_load(filter.get());
  if (errno != 0) return fail_errno("load", "the system call filter");
  return {};
}

}  // namespace

Result<> filter_system_calls(bool allow_user_namespaces) {
  std::vector<Denial> denials = {
      // Typing into a terminal.
      {SCMP_SYS(ioctl), EPERM, {argument_is(1, TIOCSTI)}},
      {SCMP_SYS(ioctl), EPERM, {argument_is(1, TIOCLINUX)}},
      // The session's keyring is inherited, and may hold Kerberos tickets.
      {SCMP_SYS(keyctl), ENOSYS},
      {SCMP_SYS(add_key), ENOSYS},
      {SCMP_SYS(request_key), ENOSYS},
      // A virtual machine's host is reachable from any network namespace.
      {SCMP_SYS(socket), EAFNOSUPPORT, {argument_is(0, AF_VSOCK)}},
      // Its operations pass no filter.
      {SCMP_SYS(io_uring_setup), ENOSYS}};
  if (!allow_user_namespaces) {
    // From a mount namespace of its own, a program can replace a file that is covered in ours.
    const scmp_arg_cmp new_user = argument_has(0, CLONE_NEWUSER, CLONE_NEWUSER);
    denials.push_back({SCMP_SYS(unshare), EPERM, {new_user}});
    denials.push_back({SCMP_SYS(clone), EPERM, {new_user}});
    denials.push_back({SCMP_SYS(clone3), ENOSYS});  // Its flags are out of a filter's sight.
  }

  return deny(denials);
}

Result<> deny_network() {
  return deny({{SCMP_SYS(socket), EPERM, {argument_is(0, AF_INET)}},
               {SCMP_SYS(socket), EPERM, {argument_is(0, AF_INET6)}}});
}

}  // namespace ecluse::sandbox
