agents:
  lead:
    system_instruction: >-
      Do the user's task in this workspace. Read before you edit, and check the result.
      Do small jobs yourself; give large, independent parts to workers.
      Answer briefly, and say what you did not verify.
    tools: [files, execute]
    enable_subagents: true
    worker_profiles: [explorer, builder, reviewer, isolated-builder]
    governance_config:
      profile: interactive-dev
      policy:
        allow:
          - {rule_id: start-explorers, capability: subagent.spawn, target: {resource: explorer}}
          - {rule_id: start-reviewers, capability: subagent.spawn, target: {resource: reviewer}}
