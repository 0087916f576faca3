// Written by `afkswitch install`. `afkswitch uninstall` removes this file.
// It passes opencode's events to the two afkswitch programs, and their answers back. They decide everything.
import type { Hooks, Plugin } from '@opencode-ai/plugin'
import { execFile } from 'node:child_process'

type Installed = { afkswitch: string; hook: string; commands: { name: string; description: string; body: string }[] }
type Answer = { hookSpecificOutput?: { additionalContext?: string }; systemMessage?: string }
type Transform = NonNullable<Hooks['experimental.chat.messages.transform']>
type Message = Parameters<Transform>[1]['messages'][number]
type Part = Message['parts'][number]
/** By the id of the message that each follows. */
type Notices = Record<string, string>

const INSTALLED: Installed = { afkswitch: 'afkswitch', hook: 'presence-hook', commands: [] }

// opencode runs !`cmd` and attaches @file in a command's arguments, before any plugin sees them. It leaves
// the arguments alone only if the template asks for a numbered one, so this asks for one that no note has.
const NO_ARGUMENTS = '$999999999'

/** Never rejects and has a deadline, because opencode ends the turn on an error and waits for ever on a plugin. */
function ask(program: string, verb: string[], payload: object, timeout: number): Promise<Answer> {
  return new Promise<string>((resolve) => {
    const argv = [...verb, '--host', 'opencode']
    const child = execFile(program, argv, { timeout, killSignal: 'SIGKILL' }, (_, stdout) => resolve(stdout))
    child.stdin?.on('error', () => {}).end(JSON.stringify(payload))
  })
    .then((stdout): Answer => JSON.parse(stdout))
    .catch(() => ({}))
}

/** Text that only one of the two sees. opencode gives a part its ids when it stores it. */
function text(text: string, reader: 'model' | 'human'): Part {
  return { type: 'text', text, synthetic: reader === 'model', ignored: reader === 'human' } as Part
}

function isNotice(part: Part): part is Part & { type: 'text' } {
  return part.type === 'text' && part.synthetic === true && part.text.startsWith('[AFKSwitch g')
}

export const Afkswitch: Plugin = async ({ client }) => {
  // A notice keeps its place in the conversation, so that the provider's cache stays valid. A plugin cannot store a
  // message without starting a turn, so each session's next tool call carries its notices over a restart.
  const notices: Notices = {}
  const unstored = new Map<string, Notices>()

  function withNotice(message: Message): Message[] {
    const { id } = message.info
    if (!notices[id]) return [message]
    const info = { ...message.info, id: `${id}-afkswitch`, role: 'user' }
    return [message, { info, parts: [text(notices[id], 'model')] } as Message]
  }

  return {
    config: async (config) => {
      for (const { name, description } of INSTALLED.commands) {
        config.command = { ...config.command, [name]: { description, template: NO_ARGUMENTS } }
      }
    },

    'command.execute.before': async (typed, { parts }) => {
      const command = INSTALLED.commands.find(({ name }) => name === typed.command)
      if (!command) return
      const payload = { command: command.name, arguments: typed.arguments, session_id: typed.sessionID }
      const answer = await ask(INSTALLED.afkswitch, ['slash'], payload, 30_000)
      const context = answer.hookSpecificOutput?.additionalContext
      const shown = answer.systemMessage ?? 'Not saved: afkswitch did not answer. Run `afkswitch doctor`.'
      const line = `/${command.name} ${typed.arguments.trim()}`
      parts.splice(0, parts.length, text(shown, 'human'), text(`${command.body}\n\n${line}`, 'model'))
      if (context) parts.push(text(context, 'model'))
    },

    'experimental.chat.messages.transform': async (_, { messages }) => {
      const last = messages.at(-1)?.info
      if (!last) return
      for (const part of messages.flatMap(({ parts }) => parts)) {
        if (part.type === 'tool' && part.state.status === 'completed') Object.assign(notices, part.state.metadata?.afkswitch)
      }
      const session = await client.session.get({ path: { id: last.sessionID } }).catch(() => undefined)
      const told = messages.flatMap(withNotice).flatMap(({ parts }) => parts).findLast(isNotice)?.text
      const payload = { after: last.role, told, session_id: last.sessionID, parent_id: session?.data?.parentID }
      const answer = await ask(INSTALLED.hook, [], payload, 5_000)
      const context = answer.hookSpecificOutput?.additionalContext
      if (context) {
        notices[last.id] = context
        unstored.set(last.sessionID, { ...unstored.get(last.sessionID), [last.id]: context })
      }
      if (answer.systemMessage) {
        client.tui.showToast({ body: { message: answer.systemMessage, variant: 'info' } }).catch(() => {})
      }
      messages.splice(0, messages.length, ...messages.flatMap(withNotice))
    },

    'tool.execute.after': async ({ sessionID }, result) => {
      if (!result || !unstored.has(sessionID)) return
      result.metadata = { ...result.metadata, afkswitch: unstored.get(sessionID) }
      unstored.delete(sessionID)
    },

    'shell.env': async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID
    },
  }
}
