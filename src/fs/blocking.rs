//! Runs file work off the async threads, a few jobs at a time, so that a thousand agents need few threads and files.

use tokio::sync::Semaphore;

pub struct BlockingPool(Semaphore);

/// For work on a single file or folder.
pub static QUICK: BlockingPool = BlockingPool(Semaphore::const_new(4));
/// For changes to files, which mostly wait for the journal. Those that wait together share one sync.
pub static WRITES: BlockingPool = BlockingPool(Semaphore::const_new(32));
/// For work on a whole tree, which must not hold up the rest.
pub static SLOW: BlockingPool = BlockingPool(Semaphore::const_new(4));

impl BlockingPool {
    /// Once begun, `work` runs to its end even if the future is dropped.
    pub async fn run<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let turn = self.0.acquire().await;
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        task.await.map_err(|error| error.to_string())?
    }
}
