//! What the planner and the manager decide on simulated grids.

use camelot_runtime::{Link, Period, Usage};
use camelot_scheduler::{
    Block, EventLog, Goal, Kind, Manager, Monitor, Node, Plan, Planner, Profile, Remaining,
    Resource, SLABS, SimulatedGrid, Workload, checkpoint_interval, scale_for, team_size,
};

/// Each node of `lab` does 1,000 million updates a second, so this is a second of work for two.
const WORK: &str = "size = [2000, 1000]\ncheckpoint_seconds = 0.01\n";
const LAB: &str = "[[site]]\nname = 'lab'\nnodes = 2\nspeed = [1000, 1000]\n";

fn grid(seconds: u32, text: &str) -> SimulatedGrid {
    read(&format!("steps = {}\n{WORK}{text}", seconds * 1000))
}

fn read(text: &str) -> SimulatedGrid {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    SimulatedGrid::read(file.path()).unwrap()
}

fn resources(grid: &SimulatedGrid) -> Vec<Resource> {
    grid.nodes.iter().map(Node::resource).collect()
}

fn choose(grid: &SimulatedGrid, goal: Goal) -> Plan {
    let all: Vec<_> = (0..grid.nodes.len()).collect();
    Planner { work: &grid.work, nodes: &resources(grid) }.choose(&all, goal).unwrap()
}

fn rows(plan: &Plan) -> Vec<usize> {
    plan.blocks.iter().map(|block| block.cells[1].len()).collect()
}

/// The time and the kind of each event.
fn events(event_log: &EventLog) -> Vec<(f64, Kind)> {
    event_log.events.iter().map(|event| (event.seconds, event.kind)).collect()
}

fn last_rows(event_log: &EventLog) -> Vec<usize> {
    event_log.checks.last().unwrap().nodes.iter().map(|node| node.rows).collect()
}

#[test]
fn shares_go_by_speed_and_memory() {
    let mut grid =
        grid(1, &format!("{LAB}[[site]]\nname = 'new'\nnodes = 1\nspeed = [2000, 2000]"));
    // The node in the middle has two halos to pay for.
    let shares = rows(&choose(&grid, Goal::Efficiency(0.5)));
    assert!(matches!(shares[..], [248..=252, 245..=250, 500..=505]), "{shares:?}");
    // Nine tenths of it hold 180 rows of 16,000 bytes.
    grid.nodes[2].memory = 3.2e6;
    assert_eq!(rows(&choose(&grid, Goal::Efficiency(0.1))), [410, 410, 180]);
}

/// With one step between exchanges and no interior to hide them, the model is the published
/// Tp = abc/f + max (tas + Texc).
#[test]
fn a_step_takes_its_work_and_its_exchange() {
    let mut grid = grid(1, &LAB.replace("nodes = 2", "nodes = 3\ninside = [3, 10]"));
    grid.work.demand.reach = [0, 200, 0];
    grid.work.cut = Some(SLABS);
    grid.nodes
        .iter_mut()
        .for_each(|node| node.readings.far = camelot_scheduler::LinkReadings::of(Link::SHARED));
    let nodes = resources(&grid);
    let plan = Planner { work: &grid.work, nodes: &nodes }.share(&[0, 1, 2]).unwrap();
    let plan = grid.work.reprice(&nodes, &plan, Some(1));
    let (computing, exchange) = (2e6 / 3e9, 3e-3 + 2.0 * 200.0 * 8000.0 / 10e6);
    assert!((plan.step_seconds / (computing + exchange) - 1.0).abs() < 1e-3, "{plan:?}");
    assert!((plan.efficiency * (computing + exchange) / computing - 1.0).abs() < 1e-3);
}

#[test]
fn a_slower_link_gets_a_deeper_halo_and_then_no_rows() {
    let plan = |link: &str| {
        choose(
            &grid(1, &format!("{LAB}inside = {link}\noutside = [0.01, 1000]")),
            Goal::Efficiency(0.5),
        )
    };
    let [near, far, hopeless] = ["[0.01, 5000]", "[5, 5000]", "[0.01, 1]"].map(plan);
    assert!(near.depth < far.depth && far.efficiency > 0.85, "{near:?} {far:?}");
    assert_eq!(rows(&hopeless), [1000]);
}

#[test]
fn a_higher_efficiency_takes_fewer_nodes_and_a_deadline_the_fewest() {
    let grid = grid(1, &LAB.replace("nodes = 2", "nodes = 200"));
    let [loose, strict] = [0.3, 0.9].map(|least| choose(&grid, Goal::Efficiency(least)));
    assert!(strict.efficiency >= 0.9 && loose.efficiency >= 0.3);
    assert!(
        1 < strict.blocks.len()
            && strict.blocks.len() < loose.blocks.len()
            && loose.step_seconds < strict.step_seconds
    );
    // Four nodes would need to be wholly efficient.
    assert_eq!(choose(&grid, Goal::StepSeconds(0.5e-3)).blocks.len(), 5);
    let nodes = resources(&grid);
    let scales = [4, 16, 64]
        .map(|count| scale_for(&grid.work, &nodes, &(0..count).collect::<Vec<_>>(), 0.9).unwrap());
    assert!(scales.is_sorted() && (scales[1] < 1.0) == (strict.blocks.len() >= 16), "{scales:?}");
}

/// Slabs of one plane each send two planes for each that they compute.
#[test]
fn many_nodes_get_blocks_that_cover_the_grid_and_follow_their_speeds() {
    let grid = read(
        "size = [512, 512, 512]\nsteps = 100\n[[site]]\nname = 'a'\nnodes = 512\nspeed = [500, 1500]",
    );
    let (nodes, all) = (resources(&grid), Vec::from_iter(0..512));
    let plan = Planner { work: &grid.work, nodes: &nodes }.share(&all).unwrap();
    let in_slabs = Workload { cut: Some(SLABS), ..grid.work.clone() };
    let slabs = Planner { work: &in_slabs, nodes: &nodes }.share(&all).unwrap();
    assert!(plan.blocks.len() == 512 && 3.0 * plan.step_seconds < slabs.step_seconds);
    assert_eq!(plan.blocks.iter().map(Block::volume).sum::<f64>(), 512f64.powi(3));
    for (index, block) in plan.blocks.iter().enumerate() {
        let seconds = grid.work.profile.within(&block.cells) / nodes[block.node].rate;
        assert!((seconds / (plan.step_seconds * plan.efficiency) - 1.0).abs() < 0.15, "{block:?}");
        let is_apart = |other: &Block| {
            block.cells.iter().zip(&other.cells).any(|(a, b)| a.end <= b.start || b.end <= a.start)
        };
        assert!(plan.blocks[..index].iter().all(is_apart), "{block:?}");
    }
    let scales = [&grid.work, &in_slabs].map(|work| scale_for(work, &nodes, &all, 0.8).unwrap());
    assert!(3.0 * scales[0] < scales[1], "{scales:?}");
}

/// Three quarters of the work lie in the left half.
#[test]
fn cuts_along_x_follow_the_work() {
    let mut grid = read(&format!("size = [4096, 100]\nsteps = 100\n{LAB}"));
    let half = |start: f64| [start..start + 2048.0, 0.0..100.0, 0.0..1.0];
    grid.work.profile = Profile::of_parts(&[(half(0.0), 0.75), (half(2048.0), 0.25)]);
    grid.work.cut = Some([2, 1]);
    let plan = Planner { work: &grid.work, nodes: &resources(&grid) }.share(&[0, 1]).unwrap();
    // Half the work ends at cell 1365, and cuts fall on multiples of 256.
    assert_eq!(plan.blocks[0].cells, [0..1280, 0..100, 0..1]);
}

/// A block of r rows at a depth of 32 computes r + 15.5 in the mean.
#[test]
fn a_slow_node_gets_less_than_its_rate_where_margins_weigh_on_it() {
    let mut grid = grid(1, &format!("{LAB}inside = [20, 5000]"));
    grid.work.demand.in_place_seconds = Some(0.9);
    grid.work.cut = Some(SLABS);
    grid.nodes[1].speed /= 4.0;
    let plan = Planner { work: &grid.work, nodes: &resources(&grid) }.share(&[0, 1]).unwrap();
    assert!(plan.depth == 32 && rows(&plan)[1].abs_diff(191) <= 4, "{plan:?}");
}

#[test]
fn a_large_grid_is_heard_seldom_while_its_pace_holds() {
    let grid = grid(600, &LAB.replace("nodes = 2", "nodes = 80").replace("1000", "1"));
    let plan = choose(&grid, Goal::Efficiency(0.5));
    let (pace, mut manager) = (
        plan.step_seconds,
        Manager::new(Monitor::new(grid.nodes.clone(), grid.work.clone()), grid.rules, plan),
    );
    manager.observe(&Period { steps: 1, seconds: pace, node_seconds: pace, usage: vec![] });
    assert!(manager.decide(Remaining { steps: 1e5, seconds: None }).is_none());
    assert!((1..9).all(|_| !manager.needs_timings(pace, true)));
    assert!(manager.needs_timings(1.2 * pace, true) && manager.needs_timings(pace, true));
}

/// Steps on two nodes were slow for a while, and then the user set one aside.
#[test]
fn a_node_that_is_allowed_back_is_judged_afresh() {
    let grid = grid(600, LAB);
    let alone = Planner { work: &grid.work, nodes: &resources(&grid) }.share(&[0]).unwrap();
    let work = Workload { friction: 3.0, ..grid.work.clone() };
    let mut manager = Manager::new(Monitor::new(grid.nodes.clone(), work), grid.rules, alone);
    let remaining = Remaining { steps: 1e5, seconds: None };
    assert!((0..9).all(|_| manager.decide(remaining).is_none()));
    assert!(manager.why_unused(1, remaining).contains("longer"));
    manager.reconsider();
    assert_eq!((0..3).find_map(|_| manager.decide(remaining)).unwrap().kind, Kind::Grow);
}

#[test]
fn slabs_of_a_site_are_neighbours() {
    let mut grid = grid(1, &LAB.replace("nodes = 2", "nodes = 6"));
    grid.nodes.iter_mut().enumerate().for_each(|(index, node)| node.site = index % 2);
    assert_eq!(choose(&grid, Goal::Efficiency(0.5)).nodes(), [0, 2, 4, 1, 3, 5]);
}

#[test]
fn noise_and_a_spike_move_nothing() {
    let spike = "[[change]]\nat = 9\nnode = 'lab-2'\ncpu = 0.5\n[[change]]\nat = 9.2\nnode = 'lab-2'\ncpu = 1";
    let grid = SimulatedGrid { noise: 0.1, ..grid(60, &format!("{LAB}{spike}")) };
    assert_eq!(events(&grid.run(true).unwrap().1), []);
}

#[test]
fn shares_follow_a_load_that_comes_and_goes() {
    let load = "[[change]]\nat = 2\nnode = 'lab-2'\ncpu = 0.25\n";
    let (seconds, event_log) = grid(20, &format!("{LAB}{load}")).run(true).unwrap();
    // Two seconds at the full rate, and the other eighteen at five eighths of it. The busy node's
    // stalls call for deep halos, whose margins cost a little more.
    assert!(
        seconds < (2.0 + 18.0 / 0.625) * 1.08 && last_rows(&event_log)[1].abs_diff(200) < 15,
        "{seconds}"
    );
    assert!(event_log.events[0].reason.contains("`lab-2` at 2"), "{:?}", event_log.events);

    let (_, event_log) =
        grid(20, &format!("{LAB}{load}[[change]]\nat = 10\nnode = 'lab-2'\ncpu = 1"))
            .run(true)
            .unwrap();
    assert!(
        last_rows(&event_log)[1].abs_diff(500) < 25 && events(&event_log).last().unwrap().0 < 12.0,
        "{:?}",
        event_log.events
    );
}

#[test]
fn no_move_is_made_that_the_rest_of_the_run_cannot_repay() {
    let slow = format!("{LAB}inside = [0.05, 30]\n[[change]]\nat = 2\nnode = 'lab-2'\ncpu = 0.6");
    let moves = |seconds: f64| {
        let mut grid = SimulatedGrid { steps: seconds * 1000.0, ..grid(1, &slow) };
        grid.work.demand.moved_bytes *= 20.0;
        grid.run(true).unwrap().1.events.len()
    };
    assert!(moves(4.0) == 0 && moves(40.0) > 0);
}

#[test]
fn a_node_is_given_up_when_its_link_or_its_owner_demands_and_taken_back() {
    let sites = format!("{LAB}[[site]]\nname = 'far'\nnodes = 1\nspeed = [1000, 1000]\n");
    let change = |at: u32, what: &str| format!("[[change]]\nat = {at}\nnode = 'far'\n{what}\n");
    let cut_off = grid(
        60,
        &(sites.clone() + &change(5, "outside = [300, 1]") + &change(20, "outside = [0.05, 1000]")),
    );
    let mut wanted = grid(60, &(sites + &change(5, "cpu = 0.5") + &change(20, "cpu = 1")));
    wanted.nodes[2].is_polite = true;
    for grid in [cut_off, wanted] {
        let event_log = grid.run(true).unwrap().1;
        let moves: Vec<_> =
            events(&event_log).into_iter().filter(|event| event.1 != Kind::Rebalance).collect();
        assert!(
            matches!(moves[..], [(5.0..12.0, Kind::Shrink), (20.0..28.0, Kind::Grow)]),
            "{:?}",
            event_log.events
        );
    }
}

#[test]
fn a_deadline_calls_in_another_node_when_the_first_slows_down() {
    let grid =
        grid(10, &format!("deadline = 25\n{LAB}[[change]]\nat = 5\nnode = 'lab'\ncpu = 0.5"));
    let (seconds, event_log) = grid.run(true).unwrap();
    assert!(event_log.checks[0].nodes.iter().any(|node| node.rows == 0));
    assert!(
        seconds < 25.0 && event_log.events[0].kind == Kind::Grow,
        "{seconds} {:?}",
        event_log.events
    );
}

#[test]
fn a_failed_node_is_left_and_joins_again() {
    let changes = "[[change]]\nat = 10\nnode = 'lab-1'\nup = false\n[[change]]\nat = 20\nnode = 'lab-1'\nup = true";
    let event_log = grid(60, &format!("{LAB}{changes}")).run(true).unwrap().1;
    let kinds: Vec<_> = events(&event_log).into_iter().map(|event| event.1).collect();
    assert_eq!(kinds, [Kind::Failure, Kind::Recovery, Kind::Grow]);
}

/// The first node reports that all its work is in its first half, and the second has none.
#[test]
fn rows_follow_work_that_lies_in_one_part_of_the_map() {
    let grid = grid(60, LAB);
    let plan = choose(&grid, Goal::Efficiency(0.5));
    let mut manager =
        Manager::new(Monitor::new(grid.nodes.clone(), grid.work.clone()), grid.rules, plan);
    let usage = |rank, seconds, profile| Usage {
        rank,
        computing: seconds,
        running: seconds,
        waiting: 0.0,
        profile,
    };
    let usage = vec![usage(0, 0.25, vec![1.0, 1.0, 0.0, 0.0]), usage(1, 1e-4, vec![1.0])];
    let period = Period { steps: 500, seconds: 0.25, node_seconds: 0.25, usage };
    let decision = (0..2).find_map(|_| {
        manager.observe(&period);
        manager.decide(Remaining { steps: 1e5, seconds: None })
    });
    assert!(
        rows(&decision.unwrap().plan)[0].abs_diff(125) <= 1
            && (manager.measured - 0.5).abs() < 0.02
    );
}

#[test]
fn a_thousand_nodes_come_near_a_planner_that_knows_the_future() {
    let grid = read(include_str!("../../bench/campus.toml"));
    let (seconds, event_log) = grid.run(true).unwrap();
    let count = |kind| event_log.events.iter().filter(|event| event.kind == kind).count();
    assert!(grid.nodes.len() == 1000 && count(Kind::Failure) > 0 && count(Kind::Rebalance) > 20);
    let ideal = grid.oracle_seconds().unwrap();
    assert!((ideal..1.11 * ideal).contains(&seconds), "{seconds} against {ideal}");
}

/// Young's interval is the root of twice the cost and the time between failures.
#[test]
fn checkpoints_come_as_their_cost_and_the_failures_demand() {
    assert!((checkpoint_interval(0.5, 1.0 / 10_000.0, false) - 100.0).abs() < 1e-9);
    assert_eq!(
        [false, true].map(|has_failed| checkpoint_interval(8.0, 1.0 / 1024.0, has_failed)),
        [800.0, 128.0]
    );
}

#[test]
fn a_study_gives_members_more_cores_only_where_some_would_idle_or_lack_memory() {
    let mut grid = grid(1, "[[site]]\nname = 'lab'\nnodes = 8\nspeed = [10, 10]\n");
    let sizes = |grid: &SimulatedGrid| {
        [1, 2, 8, 1000].map(|members| team_size(&grid.work, &resources(grid), members))
    };
    assert_eq!(sizes(&grid), [8, 4, 1, 1].map(Some));
    // The grid takes 16 MB.
    grid.nodes.iter_mut().for_each(|node| node.memory = 10e6);
    assert_eq!(sizes(&grid), [8, 4, 2, 2].map(Some));
    grid.nodes.iter_mut().for_each(|node| node.memory = 1e6);
    assert_eq!(sizes(&grid), [None; 4]);
}
