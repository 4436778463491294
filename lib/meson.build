library_sources = files(
  'core/buffer.cpp',
  'core/error.cpp',
  'core/log.cpp',
  'core/name.cpp',
  'core/settings.cpp',
  'core/text.cpp',
  'core/text_form.cpp',
  'core/unpack.cpp',
  'io/address.cpp',
  'io/linux_backend.cpp',
  'io/linux_network.cpp',
  'io/loop.cpp',
  'io/simulated_backend.cpp',
  'io/simulated_network.cpp',
  'io/socket.cpp',
  'io/uring_backend.cpp',
  'oob/acceptor.cpp',
  'oob/connection_limit.cpp',
  'oob/contact.cpp',
  'oob/decoder.cpp',
  'oob/endpoint.cpp',
  'oob/handshake.cpp',
  'oob/interfaces.cpp',
  'oob/link.cpp',
  'oob/mailbox.cpp',
  'oob/mailbox_flow.cpp',
  'oob/mailbox_transfers.cpp',
  'oob/outbox.cpp',
  'oob/reach.cpp',
  'oob/remote_peer.cpp',
  'oob/remote_peer_dial.cpp',
  'oob/roster.cpp',
  'oob/secret.cpp',
  'oob/switchboard.cpp',
  'oob/switchboard_close.cpp',
)

public_headers = include_directories('../include')

sideband_library = library(
  'sideband',
  library_sources,
  include_directories: public_headers,
  dependencies: [fmt_dep, liburing_dep, sodium_dep],
  version: meson.project_version(),
  install: true,
)

sideband_dep = declare_dependency(
  link_with: sideband_library,
  include_directories: public_headers,
  dependencies: fmt_dep,
)
meson.override_dependency('sideband', sideband_dep)

import('pkgconfig').generate(
  sideband_library,
  description: 'The control plane of a parallel program',
  libraries: fmt_dep,
  subdirs: '.',
)
