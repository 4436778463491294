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
  'io/file.cpp',
  'io/keeper_client.cpp',
  'io/keeper_process.cpp',
  'io/linux_backend.cpp',
  'io/linux_files.cpp',
  'io/linux_network.cpp',
  'io/linux_process.cpp',
  'io/linux_streams.cpp',
  'io/loop.cpp',
  'io/signals.cpp',
  'io/simulated_backend.cpp',
  'io/simulated_network.cpp',
  'io/socket.cpp',
  'io/spawn.cpp',
  'io/uring_backend.cpp',
  'oob/acceptor.cpp',
  'oob/activity.cpp',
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
  'oob/rpc.cpp',
  'oob/secret.cpp',
  'oob/switchboard.cpp',
  'oob/switchboard_close.cpp',
  'registry/batch.cpp',
  'registry/board.cpp',
  'registry/client.cpp',
  'registry/collective_client.cpp',
  'registry/entry.cpp',
  'registry/entry_set.cpp',
  'registry/gatherings.cpp',
  'registry/group.cpp',
  'registry/modex_client.cpp',
  'registry/participant.cpp',
  'registry/server.cpp',
  'registry/store.cpp',
  'registry/store_service.cpp',
  'registry/table.cpp',
  'registry/table_shelf.cpp',
  'registry/transaction.cpp',
  'registry/trigger.cpp',
  'registry/value.cpp',
  'iof/client.cpp',
  'iof/remote_hub.cpp',
  'iof/renderer.cpp',
  'iof/router.cpp',
  'iof/sinks.cpp',
  'iof/source.cpp',
  'launch/daemon.cpp',
  'launch/head.cpp',
  'launch/job.cpp',
  'launch/job_ledger.cpp',
  'launch/job_spec.cpp',
  'launch/job_state.cpp',
  'launch/local_job.cpp',
  'launch/membership.cpp',
  'launch/placement.cpp',
  'launch/session.cpp',
  'launch/supervised_job.cpp',
  'launcher.cpp',
  'launcher_head.cpp',
  'launcher_tool.cpp',
  'node.cpp',
  'node_registry.cpp',
)

public_headers = include_directories('../include')

# Only headers are needed of these. hwloc is loaded on first use, since each shared library adds to
# the start-up time of every rank.
header_deps = [json_dep.partial_dependency(compile_args: true, includes: true)]
library_args = lean_compile_args
if hwloc_dep.found()
  header_deps += hwloc_dep.partial_dependency(compile_args: true, includes: true)
  library_args += '-DSIDEBAND_HWLOC_LIBRARY="libhwloc.so.15"'
endif

# Built apart, or sideband.pc would have every program require and link them.
header_users = static_library(
  'header_users',
  'io/linux_topology.cpp',
  'iof/renderer_json.cpp',
  include_directories: public_headers,
  cpp_args: library_args,
  dependencies: [fmt_dep, sodium_dep, header_deps],
)

sideband_library = library(
  'sideband',
  library_sources,
  objects: header_users.extract_all_objects(recursive: false),
  include_directories: public_headers,
  cpp_args: lean_compile_args,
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
