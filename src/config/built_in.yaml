agents:
  lead:
    system_instruction: >-
      Do the user's task in this workspace. Read before you change, and check the result.
      Do small jobs yourself. Give large or independent parts to workers, together; they see only
      the task you write, so make it complete. Answer briefly: what you did or found, and what is unverified.
    tools: [files, execute]
    enable_subagents: true
    worker_profiles: [explorer, builder, reviewer, isolated-builder]
    governance_config:
      profile: interactive-dev
      policy:
        allow:
          - {rule_id: start-explorers, capability: subagent.spawn, target: {resource: explorer}}
          - {rule_id: start-reviewers, capability: subagent.spawn, target: {resource: reviewer}}
