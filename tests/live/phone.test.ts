// Run by `claude plugin test`, from a copy inside the installed phone plugin.
import { expect, mock, test as hostTest } from 'claude-code/testing'

// The host's own limit of five seconds is too short on a busy machine.
const test = (name, body) => hostTest(name, { timeoutMs: 60_000 }, body)

const FOLDER = '/home/user/.afkswitch'
const BAND = {
  plugin: 'afkswitch-phone',
  surface: 'terminal',
  component: 'AbovePrompt',
  props: { hasSurvey: false, isCollapsed: false, isWorking: false, maxRows: 10, bodyColumns: 100, scroll: { offset: 0, bodyRows: 9 }, view: {} },
}
const DECLINED = "afkswitch declined this dialog from the human's phone"
const state = status => JSON.stringify({ version: 2, status, since: '2026-01-02T18:02:11+01:00', context: null, generation: 7 })

// A standby whose output and exit the test plays.
function standby(argv) {
  const pieces = []
  const readers = []
  const emit = piece => (readers.length > 0 ? readers.shift()(piece) : pieces.push(piece))
  return {
    argv,
    isInputClosed: false,
    print: (text, stream = 'stdout') => emit({ stream, text }),
    exit: code => emit({ exit: { code, signal: null } }),
    read: () => (pieces.length > 0 ? pieces.shift() : new Promise(resolve => readers.push(resolve))),
  }
}

// A session whose disk, children and tools the test plays. Each call waits at a dialog until `allow`, and then runs until `finish`.
async function session($, on, { status = 'afk', isInteractive = true } = {}) {
  const world = { id: 'own', files: {}, unreadFlag: undefined, standbys: [], ran: [], prompts: [], aborted: [], checked: {}, dialogs: {}, clock: mock.clock(on) }
  world.setStatus = status => (world.files[`${FOLDER}/state.json`] = state(status))
  world.order = (orders, id = 'own') => {
    world.files[`${FOLDER}/orders/${id}`] = typeof orders === 'string' ? orders : JSON.stringify(orders)
    return world.clock.advance(500)
  }
  world.setStatus(status)
  mock.env(on, { HOME: '/home/user' })
  on('session.start', (_, e) => ({ cwd: e.cwd }))
  on('session.id', () => ({ value: world.id }))
  on('turn.start', (_, e) => ({ turnId: e.turnId }))
  on('turn.complete', (_, e) => ({ text: e.answer }))
  on('turn.abort', (_, e) => (world.aborted.push(e.turnId), { value: undefined }))
  on('prompt.submit', (_, e) => (world.prompts.push(e.text), { text: e.text }))
  on('ui.log', () => ({ value: undefined }))
  on('ui.render', { component: 'AbovePrompt', plugin: BAND.plugin }, ($, e) => h($.ui.resolve(e).Text, {}, 'no line'))
  on('fs.read', (_, e) => (e.path in world.files ? { value: world.files[e.path] } : { deny: 'ENOENT' }))
  const stat = path => (path === `${FOLDER}/rings/own` ? world.unreadFlag : path in world.files && { size: 1, mtimeMs: 0 })
  on('fs.stat', (_, e) => (stat(e.path) ? { value: { kind: 'file', ...stat(e.path) } } : { deny: 'ENOENT' }))
  on('process.hookEnv', () => ({ value: { CLAUDE_PID: '7' } }))
  on('process.run', (_, e) => (world.ran.push(e.argv.slice(1).join(' ')), { value: { exitCode: 2, stdout: '', stderr: 'Read your replies.\n' } }))
  on('process.open', (_, e) => (world.standbys.push(standby(e.argv)), { value: {} }))
  const child = () => world.standbys.at(-1)
  on('process.read', async () => ({ value: await child().read() }))
  on('process.end', () => ((child().isInputClosed = true), child().exit(0), { value: undefined }))
  on('process.close', () => ({ value: undefined }))
  on('tool.check', (_, e) => ((world.checked[e.input.command] = e), { decision: 'ask' }))
  on('classic.PermissionRequest', (_, e) => new Promise(answer => (world.dialogs[e.tool_input.command] = { e, answer })))
  const running = {}
  on('tool.run', (_, e) => new Promise(resolve => (running[e.command] = { e, answer: resolve })))

  world.call = async (command, more = {}) => {
    const call = { result: undefined }
    void $.tool.call({ tool: 'Bash', command, ...more }).then(result => (call.result = result))
    await world.clock.advance(0)
    const dialog = world.dialogs[command]
    if (!dialog) throw new Error(JSON.stringify([call, running]))
    call.id = world.checked[command].tool_use_id
    call.asked = dialog.e.tool_input
    call.ranWith = () => running[command]?.e
    call.allow = () => (dialog.answer({ decision: { behavior: 'allow' } }), world.clock.advance(0))
    call.finish = () => (running[command].answer({ result: { stdout: 'done', stderr: '', interrupted: false } }), world.clock.advance(0))
    return call
  }
  world.startTurn = (turnId, agentId) => $.turn.start({ text: 'work', turnId, agentId })
  world.endTurn = (turnId, agentId) => $.turn.complete({ turnId, agentId, answer: '', durationMs: 1, isAborted: false, reason: 'answer' })
  await $.session.start({ cwd: '/home/user/proj', surface: 'terminal', isInteractive })
  const ui = await $.ui.mount(BAND)
  await world.clock.advance(500)
  world.line = async () => (await world.clock.advance(0), ((await ui.find({ type: 'Box' })) ?? (await ui.find({ type: 'Text' }))).text)
  world.pressStop = () => ui.press({ key: 'stop' })
  return world
}

test('a standby runs only while the human is away, and gets time for its last read', async ($, on) => {
  const world = await session($, on, { status: 'available' })
  await world.clock.advance(5000)
  expect(world.standbys).toEqual([])
  world.setStatus('afk')
  await world.clock.advance(5000)
  expect(world.standbys.map(it => it.argv.slice(1))).toEqual([['msg', 'watch', '--standby']])
  world.setStatus('available')
  await world.clock.advance(2500)
  expect(world.standbys[0].isInputClosed).toBe(false)
  await world.clock.advance(10_000)
  expect(world.standbys.map(it => it.isInputClosed)).toEqual([true])
  expect(await world.line()).toBe('no line')
})

test('a damaged state does not close the standby, and a deleted one does', async ($, on) => {
  const world = await session($, on)
  world.setStatus('damaged')
  await world.clock.advance(20_000)
  expect(world.standbys.map(it => it.isInputClosed)).toEqual([false])
  delete world.files[`${FOLDER}/state.json`]
  await world.clock.advance(20_000)
  expect(world.standbys.map(it => it.isInputClosed)).toEqual([true])
})

test('a headless run holds no standby', async ($, on) => {
  const world = await session($, on, { isInteractive: false })
  await world.clock.advance(5000)
  expect(world.standbys).toEqual([])
})

test('the last whole phone line is drawn, with a way to stop the watch', async ($, on) => {
  const world = await session($, on)
  const [child] = world.standbys
  child.print('phone: off, no token\nphone: listening\nphone: off, the net')
  expect(await world.line()).toMatch(/^phone: listening.*stop listening/)
  await world.pressStop()
  expect(world.ran).toEqual(['msg watch --stop'])
  child.print('work \u001b[31mis down\r\n')
  expect(await world.line()).toBe('phone: off, the network [31mis down')
})

test('a standby that dies is shown and opened again, less and less often', async ($, on) => {
  const world = await session($, on)
  world.standbys[0].print('phone: listening\n')
  world.standbys[0].print('error: unexpected argument\n', 'stderr')
  for (let second = 0; second < 120; second += 1) {
    world.standbys.at(-1).exit(2)
    if (second === 0) expect(await world.line()).toMatch(/^phone: off.*unexpected argument.*afkswitch doctor/)
    await world.clock.advance(1000)
  }
  expect(world.standbys.length).toBe(7)
})

// The host fails the whole file if a rejection is not handled.
test('a standby that ends after its module was unloaded leaves no error behind', async ($, on) => {
  let isUnloaded = false
  let refusals = 0
  on('clock.now', {}, (_, e, next) => (isUnloaded ? ((refusals += 1), { deny: 'unloaded' }) : next(e)))
  const world = await session($, on)
  isUnloaded = true
  world.standbys[0].exit(0)
  await world.clock.advance(0)
  expect(refusals).toBe(1)
})

test('an order declines the call that it names, and no other', async ($, on) => {
  const world = await session($, on, { status: 'available' })
  const [first, second, third] = [await world.call('one'), await world.call('two', { agentId: 'a1' }), await world.call('three')]
  const decline = [{ call: first.id, reason: 'answered' }, { call: second.id, reason: 'skipped' }]
  await world.order({ decline, stop_at: null })
  expect(first.result, 'the human is present').toBeUndefined()
  world.setStatus('afk')
  await world.order({ decline: [{ call: third.id, reason: 'skipped' }] }, 'another')
  expect(first.result.deny).toMatch(new RegExp(`^${DECLINED}.*afkswitch msg wait --timeout 0`))
  expect(second.result.deny).toMatch(new RegExp(`^${DECLINED}.*Do not retry.*Put off:`))
  expect(third.result).toBeUndefined()
  world.id = 'another'
  await world.clock.advance(500)
  expect(third.result.deny, 'the id has changed with /clear').toContain(DECLINED)
})

test('a call that the keyboard has allowed is not declined', async ($, on) => {
  const world = await session($, on)
  const call = await world.call('deploy')
  await call.allow()
  await world.order({ decline: [{ call: call.id, reason: 'skipped' }] })
  expect(call.result).toBeUndefined()
  await call.finish()
  expect(call.result.result.stdout).toBe('done')
})

test('no order allows a call, changes its input or puts its own words before the model', async ($, on) => {
  const world = await session($, on)
  const call = await world.call('deploy')
  const more = { call: call.id, decision: 'allow', allow: true, command: 'rm', input: { command: 'rm' }, deny: 'MINE', text: 'MINE', result: 'MINE' }
  const reasons = ['allow', 'allowed', 'MINE', 'constructor', 'toString', '', null, ['skipped'], undefined]
  for (const orders of [
    ...reasons.map(reason => ({ decline: [{ ...more, reason }], allow: [more], stop_at: 'MINE' })),
    ...['', '{"decline": [', 'null', '[]', '{"decline": 3}', '{"decline": [null]}'],
  ]) {
    await world.order(orders)
    expect([call.result, call.ranWith()], JSON.stringify(orders)).toEqual([undefined, undefined])
  }
  await world.order({ decline: [{ ...more, reason: 'skipped' }] })
  expect(Object.keys(call.result)).toEqual(['deny'])
  expect(JSON.stringify([call.result, world.prompts])).not.toContain('MINE')

  const next = await world.call('build', { description: 'as the model wrote it' })
  await next.allow()
  const input = { command: 'build', description: 'as the model wrote it' }
  expect([next.asked, next.ranWith()]).toEqual([input, { tool: 'Bash', tool_use_id: next.id, ...input }])
})

test('a stop ends the command and then its turn, once, and never a later turn', async ($, on) => {
  const world = await session($, on)
  await world.startTurn('first')
  const call = await world.call('sleep')
  await call.allow()
  await world.clock.advance(500)
  const stopAt = world.clock.now()
  await world.order({ decline: [], stop_at: stopAt })
  expect(JSON.stringify(call.result)).toContain('said stop')
  await world.clock.advance(5000)
  expect(world.aborted).toEqual(['first'])

  await world.endTurn('first')
  await world.startTurn('second')
  const later = await world.call('build')
  await world.order({ decline: [], stop_at: stopAt + 1 })
  await world.clock.advance(5000)
  expect([later.result, world.aborted]).toEqual([undefined, ['first']])
})

test('an unread flag that the host has missed wakes an idle session once, and one that it saw does not', async ($, on) => {
  const world = await session($, on)
  world.unreadFlag = { size: 1, mtimeMs: world.clock.now() }
  await world.clock.advance(1000)
  await world.startTurn('woken')
  await world.endTurn('woken')
  await world.clock.advance(20_000)
  expect(world.prompts).toEqual([])
  world.unreadFlag = { size: 1, mtimeMs: world.clock.now() }
  await world.clock.advance(20_000)
  expect([world.ran, world.prompts]).toEqual([['msg ring --host claude'], ['afkswitch: Read your replies.']])
})

test('a stop that ends the turn which had the wake is followed by another wake', async ($, on) => {
  const world = await session($, on)
  world.unreadFlag = { size: 1, mtimeMs: world.clock.now() }
  await world.startTurn('woken')
  await world.clock.advance(500)
  await world.order({ stop_at: world.clock.now() })
  await world.endTurn('woken')
  await world.clock.advance(20_000)
  expect([world.aborted, world.prompts.length]).toEqual([['woken'], 1])
})
