
using namespace System.Management.Automation
using namespace System.Management.Automation.Language

Register-ArgumentCompleter -Native -CommandName 'omni' -ScriptBlock {
    param($wordToComplete, $commandAst, $cursorPosition)

    $commandElements = $commandAst.CommandElements
    $command = @(
        'omni'
        for ($i = 1; $i -lt $commandElements.Count; $i++) {
            $element = $commandElements[$i]
            if ($element -isnot [StringConstantExpressionAst] -or
                $element.StringConstantType -ne [StringConstantType]::BareWord -or
                $element.Value.StartsWith('-') -or
                $element.Value -eq $wordToComplete) {
                break
        }
        $element.Value
    }) -join ';'

    $completions = @(switch ($command) {
        'omni' {
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('-V', '-V ', [CompletionResultType]::ParameterName, 'Print version')
            [CompletionResult]::new('--version', '--version', [CompletionResultType]::ParameterName, 'Print version')
            [CompletionResult]::new('run', 'run', [CompletionResultType]::ParameterValue, 'Give a task to the team''s lead, and print its answer')
            [CompletionResult]::new('map', 'map', [CompletionResultType]::ParameterValue, 'Run one agent for each item, in parallel')
            [CompletionResult]::new('program', 'program', [CompletionResultType]::ParameterValue, 'Run a script that calls agents, as one run that can be resumed')
            [CompletionResult]::new('trace', 'trace', [CompletionResultType]::ParameterValue, 'Show who did what in a run and its children, and what it cost')
            [CompletionResult]::new('runs', 'runs', [CompletionResultType]::ParameterValue, 'List the runs in this workspace, newest first')
            [CompletionResult]::new('status', 'status', [CompletionResultType]::ParameterValue, 'Show where a run stands')
            [CompletionResult]::new('wait', 'wait', [CompletionResultType]::ParameterValue, 'Follow runs for as long as a process drives them, and print their results')
            [CompletionResult]::new('messages', 'messages', [CompletionResultType]::ParameterValue, 'Print a run''s conversation')
            [CompletionResult]::new('approvals', 'approvals', [CompletionResultType]::ParameterValue, 'List the calls that wait for a person')
            [CompletionResult]::new('approve', 'approve', [CompletionResultType]::ParameterValue, 'Approve a call that waits, or all that a run waits on')
            [CompletionResult]::new('deny', 'deny', [CompletionResultType]::ParameterValue, 'Deny a call that waits, or all that a run waits on')
            [CompletionResult]::new('resume', 'resume', [CompletionResultType]::ParameterValue, 'Continue a paused or interrupted run where it stopped')
            [CompletionResult]::new('cancel', 'cancel', [CompletionResultType]::ParameterValue, 'Stop a run and its children for good')
            [CompletionResult]::new('steer', 'steer', [CompletionResultType]::ParameterValue, 'Add a message to a run, before its next step')
            [CompletionResult]::new('diff', 'diff', [CompletionResultType]::ParameterValue, 'Show what a run changed, as a patch')
            [CompletionResult]::new('merge', 'merge', [CompletionResultType]::ParameterValue, 'Apply the changes in a run''s worktree to the workspace')
            [CompletionResult]::new('undo', 'undo', [CompletionResultType]::ParameterValue, 'Take back what a run changed')
            [CompletionResult]::new('redo', 'redo', [CompletionResultType]::ParameterValue, 'Put back what `omni undo` took away')
            [CompletionResult]::new('publish', 'publish', [CompletionResultType]::ParameterValue, 'Push a worktree''s branch, and print the clone URL')
            [CompletionResult]::new('init', 'init', [CompletionResultType]::ParameterValue, 'Write a team file to start from')
            [CompletionResult]::new('check', 'check', [CompletionResultType]::ParameterValue, 'Validate the team file, and show each agent''s model, tools and rules')
            [CompletionResult]::new('trust', 'trust', [CompletionResultType]::ParameterValue, 'Accept the programs, endpoints and permissions in this workspace''s team file')
            [CompletionResult]::new('serve', 'serve', [CompletionResultType]::ParameterValue, 'Serve the HTTP API on loopback')
            [CompletionResult]::new('prune', 'prune', [CompletionResultType]::ParameterValue, 'Remove old finished runs, of every workspace')
            [CompletionResult]::new('completions', 'completions', [CompletionResultType]::ParameterValue, 'Print completions for a shell')
            [CompletionResult]::new('man', 'man', [CompletionResultType]::ParameterValue, 'Print the man page')
            break
        }
        'omni;run' {
            [CompletionResult]::new('--team', '--team', [CompletionResultType]::ParameterName, 'The team file [default: the nearest agents.yaml, else the built-in team]')
            [CompletionResult]::new('--agent', '--agent', [CompletionResultType]::ParameterName, 'The agent or profile to run [default: the lead]')
            [CompletionResult]::new('--model', '--model', [CompletionResultType]::ParameterName, 'The team''s default model [default: $OMNI_MODEL]')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace [default: the current folder]')
            [CompletionResult]::new('--chat', '--chat', [CompletionResultType]::ParameterName, 'Go on with this conversation, as a new run')
            [CompletionResult]::new('-j', '-j', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--jobs', '--jobs', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--approvals', '--approvals', [CompletionResultType]::ParameterName, 'What to do when the policy asks [default: ask at a terminal, else pause]')
            [CompletionResult]::new('--budget', '--budget', [CompletionResultType]::ParameterName, 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed')
            [CompletionResult]::new('--schema', '--schema', [CompletionResultType]::ParameterName, 'Hold the answer to this schema: JSON Schema or the short form, in JSON or YAML')
            [CompletionResult]::new('--verify', '--verify', [CompletionResultType]::ParameterName, 'Accept the work only once this command passes')
            [CompletionResult]::new('--attempts', '--attempts', [CompletionResultType]::ParameterName, 'The total number of tries')
            [CompletionResult]::new('--backoff', '--backoff', [CompletionResultType]::ParameterName, 'The first pause between tries, and the longest [default: 2s,30s]')
            [CompletionResult]::new('--worktree', '--worktree', [CompletionResultType]::ParameterName, 'Work in the git worktree <repo>-NAME, on the branch NAME')
            [CompletionResult]::new('--tag', '--tag', [CompletionResultType]::ParameterName, 'Record a tag in the trace')
            [CompletionResult]::new('--provenance', '--provenance', [CompletionResultType]::ParameterName, 'Record where the task came from')
            [CompletionResult]::new('--continue', '--continue', [CompletionResultType]::ParameterName, 'Go on with the conversation of the last run')
            [CompletionResult]::new('--no-stdin', '--no-stdin', [CompletionResultType]::ParameterName, 'Leave stdin unread')
            [CompletionResult]::new('--detach', '--detach', [CompletionResultType]::ParameterName, 'Go on in the background, and print the run''s id')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--events', '--events', [CompletionResultType]::ParameterName, 'Print events as JSON Lines while they happen, then the result')
            [CompletionResult]::new('-q', '-q', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('--quiet', '--quiet', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'omni;map' {
            [CompletionResult]::new('--item-timeout', '--item-timeout', [CompletionResultType]::ParameterName, 'Fail an item that has worked for this long')
            [CompletionResult]::new('--min-coverage', '--min-coverage', [CompletionResultType]::ParameterName, 'The fraction of items that must have a result')
            [CompletionResult]::new('--team', '--team', [CompletionResultType]::ParameterName, 'The team file [default: the nearest agents.yaml, else the built-in team]')
            [CompletionResult]::new('--agent', '--agent', [CompletionResultType]::ParameterName, 'The agent or profile to run [default: the lead]')
            [CompletionResult]::new('--model', '--model', [CompletionResultType]::ParameterName, 'The team''s default model [default: $OMNI_MODEL]')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace [default: the current folder]')
            [CompletionResult]::new('-j', '-j', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--jobs', '--jobs', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--approvals', '--approvals', [CompletionResultType]::ParameterName, 'What to do when the policy asks [default: ask at a terminal, else pause]')
            [CompletionResult]::new('--budget', '--budget', [CompletionResultType]::ParameterName, 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed')
            [CompletionResult]::new('--schema', '--schema', [CompletionResultType]::ParameterName, 'Hold the answer to this schema: JSON Schema or the short form, in JSON or YAML')
            [CompletionResult]::new('--verify', '--verify', [CompletionResultType]::ParameterName, 'Accept the work only once this command passes')
            [CompletionResult]::new('--attempts', '--attempts', [CompletionResultType]::ParameterName, 'The total number of tries')
            [CompletionResult]::new('--backoff', '--backoff', [CompletionResultType]::ParameterName, 'The first pause between tries, and the longest [default: 2s,30s]')
            [CompletionResult]::new('--worktree', '--worktree', [CompletionResultType]::ParameterName, 'Work in the git worktree <repo>-NAME, on the branch NAME')
            [CompletionResult]::new('--tag', '--tag', [CompletionResultType]::ParameterName, 'Record a tag in the trace')
            [CompletionResult]::new('--provenance', '--provenance', [CompletionResultType]::ParameterName, 'Record where the task came from')
            [CompletionResult]::new('--jsonl', '--jsonl', [CompletionResultType]::ParameterName, 'Each item is JSON, and {field} in the template names one of its fields')
            [CompletionResult]::new('--detach', '--detach', [CompletionResultType]::ParameterName, 'Go on in the background, and print the run''s id')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--events', '--events', [CompletionResultType]::ParameterName, 'Print events as JSON Lines while they happen, then the result')
            [CompletionResult]::new('-q', '-q', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('--quiet', '--quiet', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'omni;program' {
            [CompletionResult]::new('--team', '--team', [CompletionResultType]::ParameterName, 'The team file [default: the nearest agents.yaml, else the built-in team]')
            [CompletionResult]::new('--model', '--model', [CompletionResultType]::ParameterName, 'The team''s default model [default: $OMNI_MODEL]')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace [default: the current folder]')
            [CompletionResult]::new('-j', '-j', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--jobs', '--jobs', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--approvals', '--approvals', [CompletionResultType]::ParameterName, 'What to do when the policy asks [default: ask at a terminal, else pause]')
            [CompletionResult]::new('--budget', '--budget', [CompletionResultType]::ParameterName, 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed')
            [CompletionResult]::new('--tag', '--tag', [CompletionResultType]::ParameterName, 'Record a tag in the trace')
            [CompletionResult]::new('--provenance', '--provenance', [CompletionResultType]::ParameterName, 'Record where the task came from')
            [CompletionResult]::new('--agent', '--agent', [CompletionResultType]::ParameterName, 'The agent for an `omni run` or `omni map` that names none [default: the lead]')
            [CompletionResult]::new('--no-stdin', '--no-stdin', [CompletionResultType]::ParameterName, 'Leave stdin unread, and give the script none')
            [CompletionResult]::new('--detach', '--detach', [CompletionResultType]::ParameterName, 'Go on in the background, and print the run''s id')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--events', '--events', [CompletionResultType]::ParameterName, 'Print events as JSON Lines while they happen, then the result')
            [CompletionResult]::new('-q', '-q', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('--quiet', '--quiet', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'omni;trace' {
            [CompletionResult]::new('--html', '--html', [CompletionResultType]::ParameterName, 'Write a timeline that opens in a browser, offline')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace in which to look for `last`')
            [CompletionResult]::new('--steps', '--steps', [CompletionResultType]::ParameterName, 'Add every step and call, with its outcome and who allowed it')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the family and its trajectory as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;runs' {
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'How many to list')
            [CompletionResult]::new('--limit', '--limit', [CompletionResultType]::ParameterName, 'How many to list')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace [default: the current folder]')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List the runs of every workspace')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print an array of status objects')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;status' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace that `last` refers to')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the status object')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;wait' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace that `last` refers to')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Stop waiting after this long, and exit 5; the runs go on')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--events', '--events', [CompletionResultType]::ParameterName, 'Print events as JSON Lines while they happen, then the result')
            [CompletionResult]::new('-q', '-q', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('--quiet', '--quiet', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;messages' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace that `last` refers to')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print an array of messages')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;approvals' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace that `last` refers to')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print an array of approvals')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;approve' {
            [CompletionResult]::new('--arguments', '--arguments', [CompletionResultType]::ParameterName, 'Make the call with these arguments in place of the model''s')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace that `last` refers to')
            [CompletionResult]::new('--note', '--note', [CompletionResultType]::ParameterName, 'Why; the model is told the reason for a denial')
            [CompletionResult]::new('--approver', '--approver', [CompletionResultType]::ParameterName, 'Who decides, for the trace [default: your user name]')
            [CompletionResult]::new('-j', '-j', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--jobs', '--jobs', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--approvals', '--approvals', [CompletionResultType]::ParameterName, 'What to do when the policy asks [default: ask at a terminal, else pause]')
            [CompletionResult]::new('--budget', '--budget', [CompletionResultType]::ParameterName, 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed')
            [CompletionResult]::new('--resume', '--resume', [CompletionResultType]::ParameterName, 'Then continue the run, as `omni resume` does')
            [CompletionResult]::new('--accept-changes', '--accept-changes', [CompletionResultType]::ParameterName, 'Go on although files that the run changed have since changed in some other way')
            [CompletionResult]::new('--restore', '--restore', [CompletionResultType]::ParameterName, 'Put the run''s changes back, as in a fresh clone, into a checkout that has been reset')
            [CompletionResult]::new('--detach', '--detach', [CompletionResultType]::ParameterName, 'Go on in the background, and print the run''s id')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--events', '--events', [CompletionResultType]::ParameterName, 'Print events as JSON Lines while they happen, then the result')
            [CompletionResult]::new('-q', '-q', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('--quiet', '--quiet', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'omni;deny' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace that `last` refers to')
            [CompletionResult]::new('--note', '--note', [CompletionResultType]::ParameterName, 'Why; the model is told the reason for a denial')
            [CompletionResult]::new('--approver', '--approver', [CompletionResultType]::ParameterName, 'Who decides, for the trace [default: your user name]')
            [CompletionResult]::new('-j', '-j', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--jobs', '--jobs', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--approvals', '--approvals', [CompletionResultType]::ParameterName, 'What to do when the policy asks [default: ask at a terminal, else pause]')
            [CompletionResult]::new('--budget', '--budget', [CompletionResultType]::ParameterName, 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed')
            [CompletionResult]::new('--resume', '--resume', [CompletionResultType]::ParameterName, 'Then continue the run, as `omni resume` does')
            [CompletionResult]::new('--accept-changes', '--accept-changes', [CompletionResultType]::ParameterName, 'Go on although files that the run changed have since changed in some other way')
            [CompletionResult]::new('--restore', '--restore', [CompletionResultType]::ParameterName, 'Put the run''s changes back, as in a fresh clone, into a checkout that has been reset')
            [CompletionResult]::new('--detach', '--detach', [CompletionResultType]::ParameterName, 'Go on in the background, and print the run''s id')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--events', '--events', [CompletionResultType]::ParameterName, 'Print events as JSON Lines while they happen, then the result')
            [CompletionResult]::new('-q', '-q', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('--quiet', '--quiet', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'omni;resume' {
            [CompletionResult]::new('-j', '-j', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--jobs', '--jobs', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--approvals', '--approvals', [CompletionResultType]::ParameterName, 'What to do when the policy asks [default: ask at a terminal, else pause]')
            [CompletionResult]::new('--budget', '--budget', [CompletionResultType]::ParameterName, 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'Where the workspace is now, if it has moved')
            [CompletionResult]::new('--accept-changes', '--accept-changes', [CompletionResultType]::ParameterName, 'Go on although files that the run changed have since changed in some other way')
            [CompletionResult]::new('--restore', '--restore', [CompletionResultType]::ParameterName, 'Put the run''s changes back, as in a fresh clone, into a checkout that has been reset')
            [CompletionResult]::new('--detach', '--detach', [CompletionResultType]::ParameterName, 'Go on in the background, and print the run''s id')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--events', '--events', [CompletionResultType]::ParameterName, 'Print events as JSON Lines while they happen, then the result')
            [CompletionResult]::new('-q', '-q', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('--quiet', '--quiet', [CompletionResultType]::ParameterName, 'Show no progress')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'omni;cancel' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace that `last` refers to')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the status object')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;steer' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace that `last` refers to')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the status object')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;diff' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace, if it is not where the run was')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;merge' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace, if it is not where the run was')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Merge even if the run or its verify failed, or its commit is on this branch already')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;undo' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace, if it is not where the run was')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;redo' {
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace, if it is not where the run was')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;publish' {
            [CompletionResult]::new('--remote', '--remote', [CompletionResultType]::ParameterName, 'A remote''s name or a URL [default: the branch''s remote for pushing, or origin]')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;init' {
            [CompletionResult]::new('--model', '--model', [CompletionResultType]::ParameterName, 'The model to write into it')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'Where to write it [default: the current folder]')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;check' {
            [CompletionResult]::new('--team', '--team', [CompletionResultType]::ParameterName, 'The team file [default: the nearest agents.yaml, else the built-in team]')
            [CompletionResult]::new('--agent', '--agent', [CompletionResultType]::ParameterName, 'The agent or profile to run [default: the lead]')
            [CompletionResult]::new('--model', '--model', [CompletionResultType]::ParameterName, 'The team''s default model [default: $OMNI_MODEL]')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace [default: the current folder]')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;trust' {
            [CompletionResult]::new('--team', '--team', [CompletionResultType]::ParameterName, 'The team file [default: the nearest agents.yaml]')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace [default: the current folder]')
            [CompletionResult]::new('--revoke', '--revoke', [CompletionResultType]::ParameterName, 'Take the trust back')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;serve' {
            [CompletionResult]::new('--port', '--port', [CompletionResultType]::ParameterName, 'The port; 0 picks a free one')
            [CompletionResult]::new('--team', '--team', [CompletionResultType]::ParameterName, 'The team file [default: the nearest agents.yaml, else the built-in team]')
            [CompletionResult]::new('--agent', '--agent', [CompletionResultType]::ParameterName, 'The agent or profile to run [default: the lead]')
            [CompletionResult]::new('--model', '--model', [CompletionResultType]::ParameterName, 'The team''s default model [default: $OMNI_MODEL]')
            [CompletionResult]::new('-C', '-C ', [CompletionResultType]::ParameterName, 'The workspace [default: the current folder]')
            [CompletionResult]::new('-j', '-j', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--jobs', '--jobs', [CompletionResultType]::ParameterName, 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]')
            [CompletionResult]::new('--approvals', '--approvals', [CompletionResultType]::ParameterName, 'What to do when the policy asks [default: ask at a terminal, else pause]')
            [CompletionResult]::new('--budget', '--budget', [CompletionResultType]::ParameterName, 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the address, and a token that was made, as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'omni;prune' {
            [CompletionResult]::new('--older-than', '--older-than', [CompletionResultType]::ParameterName, 'Remove runs that ended at least this long ago')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Say what would go, and remove nothing')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the ids of the runs removed, and of those kept')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;completions' {
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
        'omni;man' {
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help')
            break
        }
    })

    $completions.Where{ $_.CompletionText -like "$wordToComplete*" } |
        Sort-Object -Property ListItemText
}
